#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/sleepers.hpp"
#include "core/lane.hpp"
#include "core/live/waiting/wait_status.hpp"
#include "fabric/fabric.hpp"

namespace farside::core {

/// A lane, and what other threads need to know about it. There is one for each thread index, and
/// its endpoint passes to the next thread that gets the index.
struct ThreadSlot : Lane {
  std::unique_ptr<fabric::Endpoint> own_endpoint;
  WaitStatus status;
  int poisoned_tries = 0;  ///< How often its thread has failed in `try_lock` on a poisoned lock.

  /// Ends its thread's sleep in an await or a join, so that the thread checks everything again.
  void wake() const { base::wake(*futex); }

  std::uint32_t join_futex = 0;
  std::atomic<std::uint32_t*> futex = &join_futex;  ///< The one that its thread sleeps on.
  /// The time from which its thread's awaits throw.
  std::atomic<Deadline> cancelled_at = Deadline::max();

  struct Flush {
    std::uint64_t epoch;
    fabric::Ticket ticket;
  };
  std::optional<Flush> flush;  ///< The one that the table has in flight on this endpoint.

  // Guarded by the table's mutex.
  bool taken = false;
  bool reserved = false;                    ///< Nobody else may take it, even once it is free.
  detail::ThreadState* thread = nullptr;    ///< That of the attached thread, while it lives.
  const std::atomic<int>* calls = nullptr;  ///< The same thread's `calls_in_progress`.
  int thread_id = 0;                        ///< The same thread's kernel id, or 0.
  bool is_borrowed = false;                 ///< Another thread is flushing its endpoint.
  std::size_t written_off = 0;              ///< How many of `failed_` its endpoint has been told.
  std::uint64_t seen_batch_edges = 0;       ///< `batch_edges` when the flusher last looked.
  /// All that was posted before this epoch began has taken effect.
  std::uint64_t drained_epoch = 0;
};

/// The slots of one node's threads. It also finds out when operations have drained, by epochs: each
/// `after_drain` starts an epoch, and is due once every slot has flushed past it. Thread-safe.
class ThreadTable {
 public:
  ThreadTable(Node& node, fabric::Fabric& fabric, const Windows& windows)
      : node_(node), fabric_(fabric), windows_(windows) {}

  /// Takes the lowest slot that is neither taken nor reserved. Throws ResourceError if there is
  /// none.
  ThreadSlot& acquire_slot();
  void release_slot(ThreadSlot& slot) noexcept;
  void set_reserved(int index, bool reserved) noexcept;
  [[nodiscard]] int slots_taken() const;

  /// Runs `action`, on whichever thread, once all that any thread has posted so far has taken
  /// effect. A thread with operations in flight flushes them during its next calls, and a
  /// background thread does so for one that makes none. Nobody waits.
  void after_drain(std::function<void()> action);

  /// Makes each thread's next call deal with the failure of `rank`. The inline path does not check
  /// for failures, so it closes permanently.
  void notify_failure(Rank rank);

  /// For news that may end a wait, other than a write.
  void wake_all();

  /// Call it when a thread has opened a batch, so that the flusher looks whether that stalls.
  void watch_batches() {
    if (batches_hold_ && !has_new_batch_) note_new_batch();
  }

  /// On the slot's own thread: advances its flush, and writes off operations to failed ranks.
  void catch_up(ThreadSlot& slot);

  /// Records that the calling thread now uses the slot or, unless `is_there`, that it is ending.
  void set_thread(ThreadSlot& slot, bool is_there);

  /// Visits each slot that is taken, with the table locked.
  void for_each_thread(const std::function<void(ThreadSlot&)>& visit);

  [[nodiscard]] Counters counters(Rank peer) const;

 private:
  struct Deferred {
    std::uint64_t epoch;
    std::function<void()> action;
  };

  void advance(ThreadSlot& slot, std::unique_lock<std::mutex>& lock);
  void run_due_actions(std::unique_lock<std::mutex> lock);
  void start_flusher();
  void flush_idle_threads(const std::stop_token& stop);
  bool await_epoch(std::unique_lock<std::mutex>& lock, const std::stop_token& stop);
  void note_new_batch();
  [[nodiscard]] bool has_open_batch() const;
  bool has_stalled_batch();
  void start_epoch(std::function<void()> action);

  Node& node_;
  fabric::Fabric& fabric_;
  Windows windows_;
  bool batches_hold_ = !fabric_.is_direct();  ///< The endpoints may hold a batch's operations back.
  std::atomic<bool> has_new_batch_ = false;   ///< One has opened since the flusher last looked.

  mutable std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  bool may_have_batch_ = false;    ///< `has_new_batch_` as the flusher last found it.
  Ranks failed_;                   ///< In the order of `notify_failure`.
  std::deque<Deferred> deferred_;  ///< Outlives the slots, so that their queue pairs close first.
  std::deque<ThreadSlot> slots_;
  std::condition_variable returned_;  ///< Signalled when a borrowed endpoint is given back.
  std::condition_variable_any deferred_changed_;
  std::jthread flusher_;  ///< Flushes for idle threads; started on first need.
};

}  // namespace farside::core
