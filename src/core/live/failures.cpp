// What a live node does when it or a peer fails.
//
// A failure is mourned at once: calls that depend on the rank start to throw. Then the rank is
// buried, which may take time: it is shut out, and only then is the memory that it held reused.

#include <fmt/core.h>

#include "core/live/live_host.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {

void LiveHost::fail(const std::exception_ptr& error) noexcept { fail(error, message_of(error)); }

/// The peers put this node's rank before `cause`.
void LiveHost::fail(const std::exception_ptr& error, std::string_view cause) noexcept {
  if (is_inherited()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (failure_ || left_) return;
    failure_ = error;
    failed_ = true;
    on_failure_(error);
    crew_.alert(rank());
    for (Rank peer = 0; peer < size(); ++peer) stop_reaching(peer);
    mesh_.say_failed(cause);
  }
  directory_.wake();
}

std::exception_ptr LiveHost::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void LiveHost::on_expelled(std::string_view cause) {
  fail(std::make_exception_ptr(PeerError(rank(), std::string(cause))), cause);
}

void LiveHost::on_departure() {
  mourn();
  directory_.wake();
}

/// Whoever tells the program of a failure calls this first, so that all later calls agree.
Ranks LiveHost::mourn() {
  const std::scoped_lock lock(mourning_);
  Ranks failed = mesh_.failed();
  for (const Rank peer : failed) {
    if (peer == rank() || standing(peer) != Standing::kAlive) continue;
    any_peer_failed_ = true;
    crew_.alert(peer);
    stop_reaching(peer);
    standing(peer) = Standing::kFailed;
    undertaker_.take(peer);
  }
  return failed;
}

/// Follows an alert. A thread whose operation finds the memory gone then finds its path closed too.
void LiveHost::stop_reaching(Rank peer) {
  windows_.close_all(peer);
  fabric_->withdraw_from(peer);
}

void LiveHost::bury(Rank peer) noexcept try {
  if (failed_) return;
  fabric_->shut_out(peer);
  directory_.bury(peer);
} catch (...) {
  fail(std::current_exception());  // its memory is no longer its own
}

void LiveHost::check_health(Peers ranks) {
  origin_.check();
  if (failed_) std::rethrow_exception(failure());
  if (!any_peer_failed_) return;
  const auto check_peer = [&](Rank peer) {
    if (!mesh_.has_failed(peer)) return;
    if (standing(peer) == Standing::kAlive) mourn();  // this thread is ahead of the news
    check(peer);
  };
  for (const Rank peer : ranks) check_peer(peer);
  if (!ranks.empty()) return;
  for (Rank peer = 0; peer < size(); ++peer) {
    if (standing(peer) != Standing::kAcknowledged) check_peer(peer);
  }
}

void LiveHost::check(Rank peer) const {
  if (failed_) {
    const std::exception_ptr error = failure();
    if (rank_blamed_by(error) == rank()) std::rethrow_exception(error);
    throw PeerError(rank(), message_of(error));
  }
  mesh_.check(peer);
}

void LiveHost::acknowledge(Rank rank) { standing(rank) = Standing::kAcknowledged; }

void LiveHost::evict(Rank peer, Where /*where*/) {
  check_health({rank()});
  mesh_.expel(peer, fmt::format("it was evicted by rank {}", rank()));
  mourn();
  if (mesh_.has_failed(peer)) acknowledge(peer);  // otherwise it has left in good order
  fabric_->shut_out(peer);
  check_health({rank()});
  if (mesh_.has_failed(peer)) directory_.bury(peer);
}

void LiveHost::attend(Lane& lane) {
  if (lane.kept_error) {
    const std::optional<Rank> blamed = rank_blamed_by(lane.kept_error);
    if (blamed && *blamed >= 0 && *blamed < size() &&
        standing(*blamed) == Standing::kAcknowledged) {
      lane.kept_error = nullptr;
    }
  }
  crew_.attend(static_cast<Seat&>(lane));
}

}  // namespace farside::core
