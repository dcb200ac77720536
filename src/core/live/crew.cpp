#include "core/live/crew.hpp"

#include <fmt/core.h>

#include <algorithm>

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
  seat.taken = false;
  seat.thread = nullptr;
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

void Crew::set_thread(Seat& seat, detail::ThreadState* thread) {
  const std::scoped_lock lock(mutex_);
  seat.thread = thread;
}

void Crew::attend(Seat& seat) {
  std::unique_lock lock(mutex_);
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
