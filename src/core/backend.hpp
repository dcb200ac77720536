#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/counters.hpp"
#include "farside/detail/access.hpp"
#include "farside/detail/lock_holders.hpp"
#include "farside/thread.hpp"

namespace farside::core {

struct Lane;

/// Holds a name, some memory, or both. Destruction releases them, and neither throws nor waits for
/// a peer.
class Ownership {
 public:
  virtual ~Ownership() = default;
};

/// A thread's attachment. Destruction is a global fence, and detaches.
class Attached {
 public:
  virtual ~Attached() = default;
};

/// A spawned thread. Destruction joins.
class Running {
 public:
  virtual ~Running() = default;
  /// Rethrows what escaped from the body. Called at most once.
  virtual void join() = 0;
};

/// What is behind a `Notifier`.
class Notifying {
 public:
  virtual ~Notifying() = default;
  [[nodiscard]] virtual int descriptor() const = 0;
  /// As `Notifier::arm`. `attempt` throws if the wait cannot go on.
  virtual bool arm(Lane& lane, detail::Predicate attempt) = 0;
  /// True in a child that `fork` has made, which must not destroy it.
  [[nodiscard]] virtual bool is_inherited() const = 0;
};

/// What one node says about an object or region that it is building.
struct Declaration {
  std::string name;
  std::string kind;
  Ranks participants;  ///< Ascending; this node is one.
  Ranks hosts;         ///< Ascending; none for an object, which has no memory of its own.
  std::size_t bytes = 0;
  std::size_t element_size = 1;
  std::size_t alignment = 1;
  bool relaxed_ordering = false;
  bool on_demand = false;

  /// All that the participants must agree on, in words.
  [[nodiscard]] std::string signature() const;
};

/// What a node gets when it builds an object or region, or allocates a buffer.
struct Allocation {
  std::unique_ptr<Ownership> ownership;
  detail::Place local;                  ///< Null if this node hosts nothing.
  std::vector<detail::Address> starts;  ///< Of a region, by rank; 0 where there is none.
  Word abstract_identity = 0;           ///< Of an object that its specification stands in for.
};

/// The arguments of one `Node::await`.
struct Await {
  detail::Predicate done;
  Deadline deadline;
  Peers depends_on;
  Where where = {};
  detail::Trigger trigger = {};
};

/// Implements names, memory, threads and waiting for a `Node`: `LiveBackend` in a real job, and the
/// checker's guest in a check. Data moves through each thread's endpoint instead. The core has
/// checked all arguments before it calls a backend.
class Backend {
 public:
  struct Identity {
    Rank rank;
    Rank size;
    int max_threads;
    std::string fabric;
  };

  virtual ~Backend() = default;

  [[nodiscard]] virtual const Identity& identity() const = 0;

  /// Builds an object or region: returns when all participants have made the same declaration.
  virtual Allocation enrol(Lane& lane, const Declaration& declaration) = 0;
  virtual Allocation allocate(std::size_t bytes, std::size_t element_size,
                              std::size_t alignment) = 0;
  virtual Allocation pin(std::span<std::byte> memory) = 0;

  /// Brings the lane's table up to date, and returns the window of the region whose chunks contain
  /// `address`. If the region has `size` bytes from there on, the window covers them.
  virtual std::optional<detail::Window> find_window(Lane& /*lane*/, detail::Address /*address*/,
                                                    std::size_t /*size*/) {
    return std::nullopt;
  }

  virtual std::unique_ptr<Attached> attach() = 0;
  virtual std::unique_ptr<Running> spawn(std::function<void()> body) = 0;
  /// As `spawn`, for a thread that the node joins when it ends.
  virtual void spawn_detached(std::function<void()> body) = 0;
  /// The body of a thread that is a daemon of `object`, which is an Ownership from `enrol`.
  virtual std::function<void()> as_daemon(const Ownership& object,
                                          std::function<void(Daemon&)> body) = 0;
  /// Returns only if a daemon may stand in for a device: see `Node::spawn_device`.
  virtual void require_devices() const {}

  /// False if the deadline came first.
  virtual bool await(Lane& lane, const Await& await) = 0;

  virtual std::unique_ptr<Notifying> make_notifier() = 0;

  /// The calling thread has opened an outermost batch.
  virtual void on_batch() {}

  /// Does whatever work made the backend close the lane, and reopens it once none is left.
  virtual void catch_up(Lane& lane) = 0;

  /// Fails the node, unless it has failed already.
  virtual void fail(const std::exception_ptr& error) noexcept = 0;

  /// Throws this node's own failure, or PeerError if one of `ranks` has failed. If `ranks` is
  /// empty, any unacknowledged failure counts.
  virtual void check_health(Peers ranks) = 0;
  virtual Ranks failed_ranks() = 0;
  virtual Ranks shut_out_ranks(Rank /*host*/) { return {}; }
  /// As `Node::acknowledge` and `Node::evict`.
  virtual void acknowledge(Rank rank) = 0;
  virtual void evict(Rank rank, Where where) = 0;

  // The checker needs no poison, since it finds every wait that cannot end.

  /// As `Object::poison`. `object` is an Ownership from `enrol`.
  virtual void poison(const Ownership& /*object*/, std::string_view /*cause*/,
                      std::optional<Word> /*argument*/) noexcept {}
  /// Throws UsageError if one of the calling thread's calls is on an object that is poisoned.
  virtual void check_not_poisoned() {}
  virtual void note_failed_try() {}
  virtual void add(const detail::LockHolders& /*holders*/) {}
  /// Poisons the locks that are still held.
  virtual void remove(const detail::LockHolders& /*holders*/) noexcept {}

  /// As in farside/detail/fences.hpp. The checker keeps these defaults, which succeed and order
  /// nothing. So an object takes the same path as in a real run, and gains no order that the real
  /// run lacks.
  virtual bool fence_all_threads() { return true; }
  virtual bool can_fence_all_threads() { return true; }

  /// Throws UsageError in a child that has inherited the node through `fork`.
  virtual void check_not_forked() const {}

  /// False if the name has been observed before.
  virtual bool observe(std::string_view name, Word value) = 0;

  /// Empty under the checker, which reports a deadlock itself.
  [[nodiscard]] virtual std::string describe_waits() const { return {}; }

  [[nodiscard]] virtual Counters counters(Rank peer) const = 0;
};

}  // namespace farside::core
