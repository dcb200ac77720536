#include "core/live/crew.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/signals.hpp"
#include "base/sleepers.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

std::uint32_t fresh_owner() {
  static std::atomic<std::uint32_t> attachments = 0;
  constexpr std::uint32_t kOwners = (1U << 31) - 1;
  return attachments++ % kOwners + 1;
}

/// Posts a flush for `epoch` unless one is in flight. Returns the epoch of one that has ended, or
/// 0.
std::uint64_t advance_flush(Seat& seat, std::uint64_t epoch) try {
  if (!seat.flush) seat.flush = {epoch, seat.endpoint->flush_all()};
  const Seat::Flush flush = *seat.flush;
  if (!seat.endpoint->drained(flush.ticket)) return 0;
  seat.flush.reset();
  return flush.epoch;
} catch (const PeerError&) {  // for the calls that depend on that peer to report
  seat.flush.reset();
  return seat.endpoint->quiet() ? epoch : 0;
}

}  // namespace

Seat& Crew::take_seat() {
  const std::scoped_lock lock(mutex_);
  auto seat =
      std::ranges::find_if(seats_, [](const Seat& it) { return !it.taken && !it.reserved; });
  if (seat == seats_.end()) {
    if (std::ssize(seats_) == node_.max_threads()) {
      throw ResourceError(fmt::format(
          "rank {} has {} threads already; join or end some, or raise JobOptions::max_threads",
          node_.rank(), node_.max_threads()));
    }
    std::unique_ptr<fabric::Endpoint> endpoint = fabric_.open_endpoint();
    Seat& fresh = seats_.emplace_back();
    fresh.own_endpoint = std::move(endpoint);
    fresh.endpoint = fresh.own_endpoint.get();
    fresh.windows = windows_;
    fresh.traffic = std::vector<Traffic>(static_cast<std::size_t>(node_.size()));
    fresh.index = static_cast<int>(seats_.size()) - 1;
    fresh.node = &node_;
    fresh.settled = epoch_;
    seat = std::prev(seats_.end());
  }
  seat->taken = true;
  seat->open_to = nullptr;  // its first call opens it
  seat->owner = fresh_owner();
  seat->cancelled_at = Deadline::max();
  return *seat;
}

void Crew::free_seat(Seat& seat) noexcept {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !seat.is_borrowed; });
  seat.taken = false;
  seat.thread = nullptr;
  seat.calls = nullptr;
  seat.thread_id = 0;
  seat.activity.serve({});
  seat.activity.idle = false;
  seat.kept_error = nullptr;
  seat.flush.reset();
  if (seat.endpoint->quiet()) seat.settled = epoch_;
  run_what_is_due(std::move(lock));
}

void Crew::set_reserved(int index, bool reserved) noexcept {
  const std::scoped_lock lock(mutex_);
  seats_[static_cast<std::size_t>(index)].reserved = reserved;
}

int Crew::seats_taken() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(std::ranges::count(seats_, true, &Seat::taken));
}

void Crew::after_quiet(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  deferred_.push_back({++epoch_, std::move(action)});
  for (Seat& seat : seats_) {
    if (seat.endpoint->quiet()) {
      seat.settled = epoch_;
    } else {
      seat.open_to = nullptr;
      start_flusher();
    }
  }
  run_what_is_due(std::move(lock));
}

void Crew::alert(Rank rank) {
  const std::scoped_lock lock(mutex_);
  failed_.push_back(rank);
  for (Seat& seat : seats_) {
    seat.open_to = nullptr;
    if (seat.thread != nullptr) close_inline_path(*seat.thread);
    if (std::uint32_t* futex = seat.futex) base::wake(*futex);
  }
}

void Crew::set_thread(Seat& seat, bool is_there) {
  const std::scoped_lock lock(mutex_);
  seat.thread = is_there ? &detail::this_thread : nullptr;
  seat.calls = is_there ? &calls_in_progress : nullptr;
  seat.thread_id = is_there ? gettid() : 0;
}

void Crew::start_flusher() try {
  deferred_changed_.notify_one();
  if (flusher_.joinable()) return;
  const base::SignalsBlocked blocked;
  flusher_ = std::jthread([this](const std::stop_token& stop) { flush_idle_threads(stop); });
} catch (const std::system_error&) {
  return;  // the next release tries again
}

/// A lane that has yet to settle is not open, so its thread's next call waits in `attend`. A call
/// that found it open has been counted in `calls` by the time that this looks.
void Crew::flush_idle_threads(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kInterval(10);
  for (std::unique_lock lock(mutex_); deferred_changed_.wait(lock, stop, [&] {
         return !deferred_.empty();
       }) && !stop.stop_requested();) {
    const std::uint64_t epoch = epoch_;
    deferred_changed_.wait_for(lock, stop, kInterval, [] { return false; });
    base::fence_all_threads();  // where it does nothing, the pause has emptied the store buffers
    for (std::size_t index = 0; index < seats_.size() && !stop.stop_requested(); ++index) {
      Seat& seat = seats_[index];
      const bool is_idle = !seat.taken || (seat.calls != nullptr && seat.calls->value() == 0);
      if (seat.settled >= epoch || !is_idle) continue;
      std::atomic_thread_fence(std::memory_order_acquire);
      seat.is_borrowed = true;
      try {
        advance(seat, lock);
      } catch (const Error&) {  // the seat's own thread meets it again
        lock.lock();
      }
      seat.is_borrowed = false;
      returned_.notify_all();
    }
    run_what_is_due(std::move(lock));
    lock = std::unique_lock(mutex_);
  }
}

/// Writes off failed ranks, and moves the flush along.
void Crew::advance(Seat& seat, std::unique_lock<std::mutex>& lock) {
  while (seat.written_off < failed_.size()) {
    const Rank failed = failed_[seat.written_off++];
    lock.unlock();
    if (failed != node_.rank()) seat.endpoint->write_off(failed);
    lock.lock();
  }
  if (const std::uint64_t epoch = epoch_; seat.settled < epoch) {
    lock.unlock();
    const std::uint64_t flushed = advance_flush(seat, epoch);
    lock.lock();
    seat.settled = std::max(seat.settled, flushed);
  }
}

void Crew::attend(Seat& seat) {
  const InCall in_call;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !seat.is_borrowed; });
  advance(seat, lock);
  if (seat.settled == epoch_ && seat.written_off == failed_.size() && !seat.kept_error) {
    seat.open_to = &node_;
    if (failed_.empty() && seat.thread != nullptr) open_inline_path(seat);
  }
  run_what_is_due(std::move(lock));
}

void Crew::run_what_is_due(std::unique_lock<std::mutex> lock) {
  std::uint64_t settled = epoch_;
  for (const Seat& seat : seats_) settled = std::min(settled, seat.settled);
  while (!deferred_.empty() && deferred_.front().epoch <= settled) {
    const std::function<void()> action = std::move(deferred_.front().action);
    deferred_.pop_front();
    lock.unlock();
    action();
    lock.lock();
  }
}

void Crew::for_each_thread(const std::function<void(Seat&)>& visit) {
  const std::scoped_lock lock(mutex_);
  for (Seat& seat : seats_) {
    if (seat.taken) visit(seat);
  }
}

Counters Crew::counters(Rank peer) const {
  const std::scoped_lock lock(mutex_);
  Counters total;
  for (const Seat& seat : seats_) total = total + seat.counters(peer);
  return total;
}

}  // namespace farside::core
