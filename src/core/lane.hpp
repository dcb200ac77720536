#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/word_queue.hpp"
#include "farside/node.hpp"
#include "farside/object.hpp"

namespace farside::core {

using detail::Traffic;
using detail::Window;
using detail::Windows;

/// Set in the `owner` of a lane that has a simulator, and so in its Work.
inline constexpr std::uint32_t kSimulated = 1U << 31;

/// Simulates one thread's CPU under the checker, as its endpoint simulates the NIC. The checker's
/// memory is not registered, so even inline accesses come here.
class Simulator {
 public:
  virtual ~Simulator() = default;

  virtual void load(void* to, detail::Place from, std::size_t size) = 0;
  virtual void store(detail::Place to, const void* from, std::size_t size) = 0;
  virtual Word update(detail::Place at, fabric::Atomic operation) = 0;
  /// A plain pointer to that place.
  virtual void* view(detail::Place at) = 0;
  virtual void memory_fence() = 0;

  /// Towards one peer, or towards all if there is none.
  virtual void global_fence(std::optional<Rank> peer) = 0;

  /// Merges two tickets into one, which covers no other operation.
  virtual fabric::Ticket both(fabric::Ticket a, fabric::Ticket b) = 0;

  /// The index of a Work that is done, or nothing if the deadline comes first.
  virtual std::optional<std::size_t> wait(std::span<const Work> works, Deadline deadline) = 0;

  /// Reports the end of a call scope on which `Call::follow` was called.
  virtual void end_call(const Call& call) noexcept = 0;
};

/// A lane is one attached thread's state on one node: all that its operations read. Only that
/// thread touches it, except where a comment says otherwise.
struct alignas(64) Lane {
  /// The node while the lane is open. Any thread may close the lane by clearing this, which makes
  /// the next call go through `Backend::catch_up` first.
  std::atomic<const Node*> open_to = nullptr;
  Windows windows;  ///< May be an old table, whose windows are all closed.
  fabric::Endpoint* endpoint = nullptr;
  std::vector<Traffic> traffic;                 ///< By rank.
  std::vector<fabric::WordQueue*> word_queues;  ///< By rank: the endpoint's, or `closed_queue`.
  std::uint32_t owner = 0;                      ///< Marks this attachment's Work.

  int index = 0;
  int batches = 0;
  /// Its thread is in `Node::put_word`, for which this is a cheaper `InCall`. Others read it.
  std::atomic<bool> is_putting = false;
  /// Counts each start and end of an outermost batch, so it is odd inside one. Others read it.
  detail::Tally batch_edges;
  std::exception_ptr kept_error;

  Simulator* simulator = nullptr;  ///< Set only by the checker, whose lanes are never open.
  Where where;                     ///< The current call's. Set only while the lane is closed.

  Node* node = nullptr;
  Lane* outer = nullptr;  ///< The same thread's lane in another job.

  /// Sets `windows`, and their rows in `traffic`.
  void use_windows(const Windows& latest);

  /// This thread's traffic towards `peer`. Any thread may ask.
  [[nodiscard]] Counters counters(Rank peer) const;

  [[nodiscard]] Work work(fabric::Ticket ticket, fabric::PeerMask peers) const {
    return Work({.ticket = ticket, .peers = peers, .owner = owner});
  }
};

/// Stands for a `WordQueue` that is not known, so that a put need not test for null.
inline constinit fabric::WordQueue closed_queue;

/// The calling thread's newest lane, or null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Lane* current_lane;

/// How many `InCall`s the calling thread has open. Other threads read it.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local std::atomic<int> calls_in_progress;

/// Marks the thread as inside a call that uses its endpoint, and must precede that call's `enter`.
/// Outside such calls, another thread may borrow the endpoint of a closed lane.
class InCall {
 public:
  InCall() {
    calls_in_progress.store(outer_ + 1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // paired with ThreadTable's membarrier
  }
  InCall(const InCall&) = delete;
  InCall& operator=(const InCall&) = delete;
  ~InCall() { calls_in_progress.store(outer_, std::memory_order_release); }

 private:
  int outer_ = calls_in_progress.load(std::memory_order_relaxed);
};

/// The calling thread's lane on `node`, or null.
Lane* find_lane(const Node& node) noexcept;

Lane& enter_slowly(const Node& node, Where where);

/// The calling thread's lane on `node`, if that is its newest lane and is open; otherwise null.
[[gnu::always_inline]] inline Lane* open_lane(const Node& node) {
  Lane* lane = current_lane;
  return lane != nullptr && lane->open_to.load(std::memory_order_relaxed) == &node ? lane : nullptr;
}

/// Starts every call: returns the calling thread's lane on `node`. Throws if it has none, or if
/// `keep_error` has left an error on it.
[[gnu::always_inline]] inline Lane& enter(const Node& node, Where where) {
  if (Lane* lane = open_lane(node)) [[likely]] {
    return *lane;
  }
  return enter_slowly(node, where);
}

/// An `InCall` and an `enter` in one: `const auto [in_call, lane] = Entry(node, where);`.
struct Entry {
  [[gnu::always_inline]] Entry(const Node& node, Where where) : lane(enter(node, where)) {}

  InCall in_call;
  Lane& lane;
};

/// Lets the calling thread, whose lane it is, take the inline path if its endpoint allows that.
void open_inline_path(Lane& lane);

/// Sends that thread's later operations down the general path. Any thread may call it.
void close_inline_path(detail::ThreadState& thread) noexcept;

/// Makes the thread's next call throw `error`, unless an earlier error is waiting.
void keep_error(Lane& lane, std::exception_ptr error) noexcept;

}  // namespace farside::core
