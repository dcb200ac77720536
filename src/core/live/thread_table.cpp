#include "core/live/thread_table.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/signals.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

std::uint32_t fresh_owner() {
  static std::atomic<std::uint32_t> attachments = 0;
  constexpr std::uint32_t kOwners = (1U << 31) - 1;
  return attachments++ % kOwners + 1;
}

/// Posts a flush for `epoch` unless one is in flight. Returns the epoch of a finished flush, or 0.
std::uint64_t advance_flush(ThreadSlot& slot, std::uint64_t epoch) try {
  if (!slot.flush) slot.flush = {epoch, slot.endpoint->flush_all()};
  const ThreadSlot::Flush flush = *slot.flush;
  if (!slot.endpoint->drained(flush.ticket)) return 0;
  slot.flush.reset();
  return flush.epoch;
} catch (const PeerError&) {  // the calls that depend on that peer will report it
  slot.flush.reset();
  return slot.endpoint->quiet() ? epoch : 0;
}

}  // namespace

ThreadSlot& ThreadTable::acquire_slot() {
  const std::scoped_lock lock(mutex_);
  auto slot =
      std::ranges::find_if(slots_, [](const ThreadSlot& it) { return !it.taken && !it.reserved; });
  if (slot == slots_.end()) {
    if (std::ssize(slots_) == node_.max_threads()) {
      throw ResourceError(fmt::format(
          "rank {} has {} threads already; join or end some, or raise JobOptions::max_threads",
          node_.rank(), node_.max_threads()));
    }
    std::unique_ptr<fabric::Endpoint> endpoint = fabric_.open_endpoint();
    ThreadSlot& fresh = slots_.emplace_back();
    fresh.own_endpoint = std::move(endpoint);
    fresh.endpoint = fresh.own_endpoint.get();
    fresh.traffic = std::vector<Traffic>(static_cast<std::size_t>(node_.size()));
    fresh.use_windows(windows_);
    if (batches_hold_) start_flusher();  // or the first Batch would allocate
    fresh.index = static_cast<int>(slots_.size()) - 1;
    fresh.node = &node_;
    fresh.drained_epoch = epoch_;
    slot = std::prev(slots_.end());
  }
  slot->word_queues.assign(slot->traffic.size(), &closed_queue);  // they name the last owner
  slot->taken = true;
  slot->open_to = nullptr;  // its first call opens it
  slot->owner = fresh_owner();
  slot->cancelled_at = Deadline::max();
  return *slot;
}

void ThreadTable::release_slot(ThreadSlot& slot) noexcept {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !slot.is_borrowed; });
  slot.taken = false;
  slot.thread = nullptr;
  slot.calls = nullptr;
  slot.thread_id = 0;
  slot.status.set_daemon_of({});
  slot.status.idle = false;
  slot.kept_error = nullptr;
  slot.poisoned_tries = 0;
  slot.flush.reset();
  if (slot.endpoint->quiet()) slot.drained_epoch = epoch_;
  run_due_actions(std::move(lock));
}

void ThreadTable::set_reserved(int index, bool reserved) noexcept {
  const std::scoped_lock lock(mutex_);
  slots_[static_cast<std::size_t>(index)].reserved = reserved;
}

int ThreadTable::slots_taken() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(std::ranges::count(slots_, true, &ThreadSlot::taken));
}

void ThreadTable::after_drain(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  start_epoch(std::move(action));
  run_due_actions(std::move(lock));
}

void ThreadTable::start_epoch(std::function<void()> action) {
  deferred_.push_back({++epoch_, std::move(action)});
  for (ThreadSlot& slot : slots_) {
    if (slot.endpoint->quiet()) {
      slot.drained_epoch = epoch_;
    } else {
      slot.open_to = nullptr;
      slot.wake();
      start_flusher();
    }
  }
}

void ThreadTable::notify_failure(Rank rank) {
  const std::scoped_lock lock(mutex_);
  failed_.push_back(rank);
  for (ThreadSlot& slot : slots_) {
    slot.open_to = nullptr;
    if (slot.thread != nullptr) close_inline_path(*slot.thread);
    slot.wake();
  }
}

void ThreadTable::wake_all() {
  for_each_thread([](const ThreadSlot& slot) { slot.wake(); });
}

void ThreadTable::note_new_batch() {
  const std::scoped_lock lock(mutex_);
  start_flusher();
  has_new_batch_ = flusher_.joinable();
}

void ThreadTable::set_thread(ThreadSlot& slot, bool is_there) {
  const std::scoped_lock lock(mutex_);
  slot.thread = is_there ? &detail::this_thread : nullptr;
  slot.calls = is_there ? &calls_in_progress : nullptr;
  slot.thread_id = is_there ? gettid() : 0;
}

void ThreadTable::start_flusher() try {
  deferred_changed_.notify_one();
  if (flusher_.joinable()) return;
  const base::SignalsBlocked blocked;
  flusher_ = std::jthread([this](const std::stop_token& stop) { flush_idle_threads(stop); });
} catch (const std::system_error&) {
  return;  // the next release tries again
}

/// Returns true once an epoch has to drain, and false if the flusher is to stop. A batch that stays
/// open for long starts an epoch too: its thread may be blocked outside the library, while another
/// waits for what the batch holds.
bool ThreadTable::await_epoch(std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kLongBatch(250);
  const auto has_epoch = [&] { return !deferred_.empty(); };
  while (!has_epoch() && !stop.stop_requested()) {
    // A thread that saw `has_new_batch_` just before it was cleared has had a whole round since.
    deferred_changed_.wait(lock, stop, [&] {
      return has_epoch() || has_new_batch_ || may_have_batch_ || has_open_batch();
    });
    if (deferred_changed_.wait_for(lock, stop, kLongBatch, has_epoch)) break;
    may_have_batch_ = has_new_batch_.exchange(false);
    if (has_stalled_batch()) start_epoch([] {});
  }
  return !stop.stop_requested();
}

bool ThreadTable::has_open_batch() const {
  return batches_hold_ && std::ranges::any_of(slots_, [](const ThreadSlot& slot) {
           return slot.batch_edges.value() % 2 == 1;
         });
}

/// True if a batch has stayed open since the last call, and may be holding operations back.
bool ThreadTable::has_stalled_batch() {
  bool found = false;
  for (ThreadSlot& slot : slots_) {
    const std::uint64_t edges = slot.batch_edges.value();
    const bool is_same = std::exchange(slot.seen_batch_edges, edges) == edges;
    found = found || (is_same && edges % 2 == 1 && !slot.endpoint->quiet());
  }
  return found;
}

/// Borrows the endpoints of threads that are in no call. A lane that has not drained is closed, so
/// its thread's next call waits in `catch_up`. A call that found the lane open has already been
/// counted in `calls` when this reads it.
void ThreadTable::flush_idle_threads(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kInterval(10);
  for (std::unique_lock lock(mutex_); await_epoch(lock, stop);) {
    const std::uint64_t epoch = epoch_;
    deferred_changed_.wait_for(lock, stop, kInterval, [] { return false; });
    base::fence_all_threads();  // if it fails, the pause has emptied the store buffers
    for (std::size_t index = 0; index < slots_.size() && !stop.stop_requested(); ++index) {
      ThreadSlot& slot = slots_[index];
      const bool is_idle =
          !slot.taken || (slot.calls != nullptr && *slot.calls == 0 && !slot.is_putting);
      if (slot.drained_epoch >= epoch || !is_idle) continue;
      slot.is_borrowed = true;
      try {
        advance(slot, lock);
      } catch (const Error&) {  // the slot's own thread will get the same error
        lock.lock();
      }
      slot.is_borrowed = false;
      returned_.notify_all();
    }
    run_due_actions(std::move(lock));
    lock = std::unique_lock(mutex_);
  }
}

/// Tells the slot's endpoint of newly failed ranks, and posts or tests its flush.
void ThreadTable::advance(ThreadSlot& slot, std::unique_lock<std::mutex>& lock) {
  while (slot.written_off < failed_.size()) {
    const Rank failed = failed_[slot.written_off++];
    lock.unlock();
    if (failed != node_.rank()) slot.endpoint->write_off(failed);
    lock.lock();
  }
  if (const std::uint64_t epoch = epoch_; slot.drained_epoch < epoch) {
    lock.unlock();
    const std::uint64_t flushed = advance_flush(slot, epoch);
    lock.lock();
    slot.drained_epoch = std::max(slot.drained_epoch, flushed);
  }
}

void ThreadTable::catch_up(ThreadSlot& slot) {
  const InCall in_call;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !slot.is_borrowed; });
  advance(slot, lock);
  if (slot.drained_epoch == epoch_ && slot.written_off == failed_.size() && !slot.kept_error) {
    slot.open_to = &node_;
    if (failed_.empty() && slot.thread != nullptr) open_inline_path(slot);
  }
  run_due_actions(std::move(lock));
}

void ThreadTable::run_due_actions(std::unique_lock<std::mutex> lock) {
  std::uint64_t drained_epoch = epoch_;
  for (const ThreadSlot& slot : slots_) drained_epoch = std::min(drained_epoch, slot.drained_epoch);
  while (!deferred_.empty() && deferred_.front().epoch <= drained_epoch) {
    const std::function<void()> action = std::move(deferred_.front().action);
    deferred_.pop_front();
    lock.unlock();
    action();
    lock.lock();
  }
}

void ThreadTable::for_each_thread(const std::function<void(ThreadSlot&)>& visit) {
  const std::scoped_lock lock(mutex_);
  for (ThreadSlot& slot : slots_) {
    if (slot.taken) visit(slot);
  }
}

Counters ThreadTable::counters(Rank peer) const {
  const std::scoped_lock lock(mutex_);
  Counters total;
  for (const ThreadSlot& slot : slots_) total = total + slot.counters(peer);
  return total;
}

}  // namespace farside::core
