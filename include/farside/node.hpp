#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "farside/counters.hpp"
#include "farside/detail/access.hpp"
#include "farside/detail/direct.hpp"
#include "farside/local.hpp"
#include "farside/remote.hpp"
#include "farside/thread.hpp"
#include "farside/types.hpp"
#include "farside/work.hpp"

namespace farside {

class Object;

namespace core {
class Backend;
}

/// This process's part in a job. Any attached thread may call it; each has queue pairs of its own,
/// so order holds only among one thread's operations to one peer. docs/ordering.md says what each
/// call guarantees.
class Node {
 public:
  /// For the library: `run` and `Job` make nodes.
  explicit Node(core::Backend& backend);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() = default;

  [[nodiscard]] Rank rank() const { return rank_; }
  [[nodiscard]] Rank size() const { return size_; }
  [[nodiscard]] std::string_view fabric() const;

  // Posting. These return at once, unless the send queue is full.

  /// Copies `value` before it returns.
  template <class T>
  [[gnu::always_inline]] Work put(Remote<T> to, const std::type_identity_t<T>& value,
                                  Where where = Where::current());

  /// Reads `from` at some later time: leave it alone until the Work is waited for.
  template <class T>
  Work put(Remote<T> to, Local<T> from, Where where = Where::current()) {
    return put_bytes(aligned(to), from.place(), sizeof(T), where);
  }

  /// Writes `to` at some later time: it holds the result once the Work is waited for.
  template <class T>
  Work get(Local<T> to, Remote<T> from, Where where = Where::current()) {
    return get_bytes(to.place(), aligned(from), sizeof(T), where);
  }

  /// Remote atomics, which are atomic against each other only. `old` is written as by a get.
  Work fetch_add(Local<Word> old, Remote<Word> at, Word n, Where where = Where::current());
  Work compare_swap(Local<Word> old, Remote<Word> at, Word expected, Word desired,
                    Where where = Where::current());

  // The same in bulk. All of `from` goes to the start of `to`, its words in any order.

  template <class T>
  Work put(RemoteSpan<T> to, std::span<const std::type_identity_t<T>> from,
           Where where = Where::current());

  template <class T>
  Work put(RemoteSpan<T> to, LocalSpan<T> from, Where where = Where::current());

  template <class T>
  Work get(LocalSpan<T> to, RemoteSpan<T> from, Where where = Where::current());

  /// A put of any of those forms, a remote fence, and a put of `value` to `signal`, which must be
  /// on the same node. Whoever sees the signal sees the data, even with relaxed ordering.
  template <class To, class From>
  Work put_with_signal(To to, const From& from, Remote<Word> signal, Word value,
                       Where where = Where::current());

  // Posting and waiting in one call.

  template <class T>
  [[gnu::always_inline]] T read(Remote<T> from, Where where = Where::current());

  template <class T>
  void read(std::span<std::type_identity_t<T>> to, RemoteSpan<T> from,
            Where where = Where::current());

  [[gnu::always_inline]] Word fetch_add(Remote<Word> at, Word n, Where where = Where::current());

  Word compare_swap(Remote<Word> at, Word expected, Word desired, Where where = Where::current());

  // Waiting for this thread's Work. Once it is done, sources may be reused and results have
  // arrived. Puts may not have landed.

  void wait(Work work, Where where = Where::current());

  /// True if `work` is done. Never blocks.
  [[nodiscard]] bool test(Work work, Where where = Where::current());

  /// False if the deadline came first. The NIC then still owns the work's buffers.
  [[nodiscard]] bool wait_until(Deadline deadline, Work work, Where where = Where::current());

  /// Returns the index of a Work that is done. Empty entries are skipped, so an event loop can
  /// clear each one that it has handled. At least one must not be empty.
  std::size_t wait_any(std::span<const Work> works, Where where = Where::current());
  [[nodiscard]] std::optional<std::size_t> wait_any_until(Deadline deadline,
                                                          std::span<const Work> works,
                                                          Where where = Where::current());

  // Fences.

  /// This thread's earlier stores are visible before its later loads. Does not wait for the NIC.
  void memory_fence(Where where = Where::current());

  /// This thread's later operations to `peer` start after its earlier ones have been answered.
  /// The CPU does not wait.
  void remote_fence(Rank peer, Where where = Where::current());

  /// Returns when all that this thread posted to `peer`, or to anyone, has taken effect. Also a
  /// memory fence. If it throws for a failed rank, it has still waited for the others.
  void global_fence(Rank peer, Where where = Where::current());

  void global_fence(Where where = Where::current());

  /// A global fence that does not block: when the Work is done, all that this thread posted before
  /// has taken effect. Not a memory fence.
  Work flush(Rank peer, Where where = Where::current());
  Work flush(Where where = Where::current());

  // Waiting for memory.

  /// Returns once `done()` is true. It spins briefly, then yields, then sleeps until this node's
  /// memory is written. It also polls now and then, so `done` may watch a clock or a signal's flag.
  /// docs/services.md says how often.
  ///
  /// Each call of `done` is an attempt. One that puts, adds or spawns must return true, or this
  /// throws UsageError.
  ///
  /// Throws PeerError if one of `depends_on` has failed or, if that list is empty, if any failure
  /// is unacknowledged. Throws UsageError if `done` reads network memory, those ranks have all
  /// finished, and every other thread of the job is blocked.
  template <class Predicate>
  [[gnu::always_inline]] void await(Predicate done, Peers depends_on = {},
                                    Where where = Where::current());

  /// False if the deadline came first. Makes at least one attempt.
  template <class Predicate>
  [[nodiscard]] bool await_until(Deadline deadline, Predicate done, Peers depends_on = {},
                                 Where where = Where::current()) {
    return await_erased({}, detail::Predicate(done), deadline, depends_on, where);
  }

  /// As `await` and `await_until`, for a predicate that only a write to network memory can make
  /// true. If every thread of the job is in such a wait without a deadline, they throw UsageError,
  /// which says who waits for what.
  template <class Predicate>
  [[gnu::always_inline]] void await_write(Predicate done, Peers depends_on = {},
                                          Where where = Where::current());

  template <class Predicate>
  [[nodiscard]] bool await_write_until(Deadline deadline, Predicate done, Peers depends_on = {},
                                       Where where = Where::current()) {
    return await_erased({detail::Trigger::Kind::kWrite}, detail::Predicate(done), deadline,
                        depends_on, where);
  }

  /// For the library's objects: `await` with a trigger, and with no check of the ranks.
  template <class Predicate>
  [[gnu::always_inline]] void await_trigger(detail::Trigger trigger, Predicate done,
                                            Peers depends_on, Where where = Where::current());

  // Threads.

  /// Runs `body` on a new attached thread. Starting and ending a thread are global fences.
  Thread spawn(std::function<void()> body, Where where = Where::current());

  /// Runs `body` on a thread that serves `object` until every participant has let go of it, which
  /// may be after this node's own body has ended. So `body` must own what it uses: capture regions
  /// by `std::shared_ptr`.
  void spawn_daemon(const Object& object, std::function<void(Daemon&)> body,
                    Where where = Where::current());

  /// As `spawn_daemon`, for a thread that the caller joins once it has destroyed `object`.
  Thread spawn_joinable_daemon(const Object& object, std::function<void(Daemon&)> body,
                               Where where = Where::current());

  /// As `spawn_daemon`, for a thread that stands in for a device, such as a NIC. The device's own
  /// rules order its accesses, and not the memory model, so a check that gets here is incomplete.
  void spawn_device(const Object& object, std::function<void(Daemon&)> body,
                    Where where = Where::current());

  /// The calling thread's number, below `max_threads()`: the lowest that was free when it was
  /// spawned or attached. The number is free again once a spawned thread is joined, or once a
  /// daemon or an Attachment ends.
  [[nodiscard]] int thread_index() const {
    return is_direct() ? detail::this_thread.index : look_up_thread_index();
  }
  [[nodiscard]] int max_threads() const { return max_threads_; }

  /// For `unlock` and destructors: runs `action`, and if it throws, this thread's next call throws
  /// that error. On a thread that is not attached, the error fails the node instead.
  template <class Action>
  void without_throwing(Action action) noexcept;

  // Failure, which is permanent. A call that depends on a failed rank throws PeerError.
  // docs/failures.md has the rules.

  /// The ranks that this node knows to have failed, in ascending order. Any thread may ask.
  [[nodiscard]] Ranks failed_ranks() const;

  /// The failed ranks that can no longer write to `host`'s memory, in ascending order. What they
  /// held there may be taken back. A host tells the nodes that use its memory a moment after it has
  /// shut a rank out. Any thread may ask.
  [[nodiscard]] Ranks shut_out_ranks(Rank host, Where where = Where::current()) const;

  /// Throws PeerError if one of `ranks` is known to have failed or, if the list is empty, if any
  /// failure is unacknowledged. It sends nothing. Any thread may ask.
  void check_alive(Peers ranks = {}, Where where = Where::current()) const {
    if (!is_direct() || !has(ranks)) check_alive_slowly(ranks, where);
  }

  /// From now on, on all of this node's threads, `global_fence()`, `flush()` and an `await` without
  /// a list of ranks ignore that failure. Throws UsageError if `rank` has not failed.
  void acknowledge(Rank rank, Where where = Where::current());

  /// The same for every failure so far. Returns `failed_ranks()` as it was acknowledged.
  Ranks acknowledge_failures();

  /// Makes the whole job count another rank as failed, and acknowledges that here. Once this
  /// returns, nothing from that rank takes effect in this node's memory. It waits for a majority to
  /// agree. If none does, or that rank evicts this one first, this node fails instead.
  void evict(Rank rank, Where where = Where::current());

  /// What each of this node's threads is waiting for, a line a thread. Any thread may ask.
  [[nodiscard]] std::string describe_waits() const;

  // Traffic of all this node's threads so far. Any thread may ask.

  [[nodiscard]] Counters counters(Rank peer) const;
  [[nodiscard]] Counters counters() const;

  /// For the library.
  [[nodiscard]] core::Backend& backend() const { return backend_; }

 private:
  [[nodiscard]] bool is_direct() const { return detail::is_direct(this); }
  [[nodiscard]] bool has(Rank rank) const {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(size_);
  }
  [[nodiscard]] bool has(Peers ranks) const;

  template <class Predicate>
  [[gnu::always_inline]] static bool attempt(Predicate& done, Where where);

  template <class T>
  static detail::Address aligned(Remote<T> remote);

  void check_signal(Rank data, Remote<Word> signal, Where where) const;
  Work put_word(detail::Address to, Word value, Where where);
  Work put_value(detail::Address to, const void* from, std::size_t size, Where where);
  Work put_bytes(detail::Address to, detail::Place from, std::size_t size, Where where);
  Work get_bytes(detail::Place to, detail::Address from, std::size_t size, Where where);
  Word read_word(detail::Address from, Where where);
  void read_bytes(void* to, detail::Address from, std::size_t size, Where where);
  bool await_erased(const detail::Trigger& trigger, detail::Predicate done, Deadline deadline,
                    Peers depends_on, Where where);
  Word fetch_add_slowly(Remote<Word> at, Word n, Where where);
  void global_fence_slowly(Rank peer, Where where);
  void global_fence_slowly(Where where);
  [[nodiscard]] int look_up_thread_index() const;
  void check_alive_slowly(Peers ranks, Where where) const;
  void check_alive_slowly(Rank rank, Where where) const;
  void keep_current_exception() noexcept;

  core::Backend& backend_;
  Rank rank_;
  Rank size_;
  int max_threads_;
};

/// While it lives, this thread's operations are gathered and handed to the NIC with one doorbell
/// for each peer. They are sent when the outermost batch ends, when the thread waits, when a queue
/// fills, or after about half a second. A batch changes no guarantee.
class Batch {
 public:
  explicit Batch(Node& node);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

 private:
  Node& node_;
};

}  // namespace farside

#include "farside/detail/node_inline.hpp"
