// What a live node does when it or a peer fails.
//
// A failure is noted at once: calls that depend on the rank start to throw. Then its access is
// revoked, which may take time, and only then is the memory that it held reused.

#include <fmt/core.h>

#include "core/live/live_backend.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

std::string eviction_by(Rank rank) { return fmt::format("it was evicted by rank {}", rank); }

}  // namespace

void LiveBackend::fail(const std::exception_ptr& error) noexcept { fail(error, message_of(error)); }

/// `cause` is sent to the peers. It need not name this node, since they add its rank.
void LiveBackend::fail(const std::exception_ptr& error, std::string_view cause) noexcept {
  if (is_inherited()) return;
  {
    const std::scoped_lock lock(mutex_);
    if (failure_ || left_) return;
    failure_ = error;
    failed_ = true;
    on_failure_(error);
    threads_.notify_failure(rank());
    base::wake(sleepers_.for_any_write);  // for notifiers
    for (Rank peer = 0; peer < size(); ++peer) close_access_to(peer);
    mesh_.say_failed(cause);
  }
  directory_.wake();
}

std::exception_ptr LiveBackend::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void LiveBackend::on_expelled(std::string_view cause) {
  fail(std::make_exception_ptr(PeerError(rank(), std::string(cause))), cause);
}

void LiveBackend::on_departure(Rank peer) {
  if (mesh_.has_failed(peer)) {
    note_failures();
    directory_.wake();
  } else {
    notices_.remove_writer(peer);
    directory_.on_left(peer);
  }
  deadlocks_.on_departure();
}

/// A thread of the program waits until the job has agreed on the failure, so that two nodes never
/// each go on without the other. A fabric's own thread must not wait: it has other peers to serve.
void LiveBackend::lose(Rank peer, std::string_view cause) {
  if (failed_ || peer == rank()) return;
  mesh_.suspect(peer, cause);
  if (find_lane(node_) != nullptr) mesh_.await_departure(peer);
}

void LiveBackend::before_killing(Rank peer, std::string_view reason) {
  std::string cause = mesh_.cause(peer);
  if (cause.empty()) cause = eviction_by(rank());
  on_kill_(peer, fmt::format("{}; rank {} killed its process, since {}", cause, rank(), reason));
}

/// Whoever tells the program of a failure calls this first, so that all later calls agree.
Ranks LiveBackend::note_failures() {
  const std::scoped_lock lock(noting_failures_);
  Ranks failed = mesh_.failed();
  for (const Rank peer : failed) {
    if (peer == rank() || state_of(peer) != PeerState::kAlive) continue;
    threads_.notify_failure(peer);
    base::wake(sleepers_.for_any_write);  // for notifiers
    close_access_to(peer);
    state_of(peer) = PeerState::kFailed;
    revoker_.enqueue(peer);
  }
  return failed;
}

/// Call it after `notify_failure`, so that a thread whose operation finds the memory gone also
/// finds its inline path closed.
void LiveBackend::close_access_to(Rank peer) {
  windows_.close_all(peer);
  fabric_->withdraw_from(peer);
}

void LiveBackend::shut_out(Rank peer) {
  fabric_->shut_out(peer);
  notices_.remove_writer(peer);
}

void LiveBackend::revoke_access(Rank peer) noexcept try {
  if (failed_) return;
  shut_out(peer);
  directory_.on_shut_out(peer);
  threads_.wake_all();
} catch (...) {
  fail(std::current_exception());  // the failed rank may still write to this node's memory
}

void LiveBackend::check_health(Peers ranks) {
  fork_.check();
  if (failed_) std::rethrow_exception(failure());
  if (!mesh_.has_any_failed()) return;  // a fabric may have told of one that is not noted yet
  const auto check_peer = [&](Rank peer) {
    if (!mesh_.has_failed(peer)) return;
    if (state_of(peer) == PeerState::kAlive) note_failures();  // `on_departure` has not run yet
    check(peer);
  };
  for (const Rank peer : ranks) check_peer(peer);
  if (!ranks.empty()) return;
  for (Rank peer = 0; peer < size(); ++peer) {
    if (state_of(peer) != PeerState::kAcknowledged) check_peer(peer);
  }
}

void LiveBackend::check(Rank peer) const {
  if (failed_) {
    const std::exception_ptr error = failure();
    if (rank_blamed_by(error) == rank()) std::rethrow_exception(error);
    throw PeerError(rank(), message_of(error));
  }
  mesh_.check(peer);
}

void LiveBackend::acknowledge(Rank rank) { state_of(rank) = PeerState::kAcknowledged; }

void LiveBackend::evict(Rank peer, Where /*where*/) {
  check_health({rank()});
  mesh_.evict(peer, eviction_by(rank()));
  // A majority may need the vote of the stopped peer itself. On a direct fabric, shutting it out
  // ends its process, after which no majority is needed.
  constexpr std::chrono::milliseconds kUsualVote(500);
  if (fabric_->is_direct() && !mesh_.await_departure(peer, Deadline::clock::now() + kUsualVote)) {
    fabric_->shut_out(peer);
  }
  mesh_.await_departure(peer);
  check_health({rank()});
  note_failures();
  if (mesh_.has_failed(peer)) acknowledge(peer);  // otherwise it has left in good order
  shut_out(peer);
  check_health({rank()});
  if (mesh_.has_failed(peer)) directory_.on_shut_out(peer);
}

void LiveBackend::catch_up(Lane& lane) {
  if (lane.kept_error) {
    const std::optional<Rank> blamed = rank_blamed_by(lane.kept_error);
    if (blamed && *blamed >= 0 && *blamed < size() &&
        state_of(*blamed) == PeerState::kAcknowledged) {
      lane.kept_error = nullptr;
    }
  }
  threads_.catch_up(static_cast<ThreadSlot&>(lane));
}

}  // namespace farside::core
