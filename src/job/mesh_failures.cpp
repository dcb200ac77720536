// How the mesh notices a failure, and how the job comes to agree on it.
//
// Both ends of a cut would blame the other, so they take turns to speak, and the job believes the
// first. A node that has lost one link goes before one that has lost several, and is more likely
// to be the healthy one; then the lower rank goes first. Nothing is said over a doubtful link,
// because it would arrive when the cut heals, from a node that the job has written off.

#include <fmt/core.h>
#include <sys/socket.h>

#include "farside/error.hpp"
#include "job/mesh.hpp"

namespace farside::job {
namespace {

/// In ticks. The last turn comes after 13 of silence, which may start a tick after the cut.
constexpr int kDoubtAfter = 4;
constexpr int kFirstTurn = 7;
constexpr int kTurn = 2;

constexpr std::size_t kMaxCauseBytes = 4096;

}  // namespace

void Mesh::say_failed(std::string_view cause) {
  for (Rank to = 0; to < size(); ++to) {
    transmit(to, {Frame::Kind::kFailed, 0, cause.substr(0, kMaxCauseBytes)});
  }
}

void Mesh::expel(Rank rank, std::string_view cause) {
  if (rank == rank_ || peer(rank).state == State::kLeft) return;
  // This node has no say, or another thread is at it. The caller must still find the rank failed.
  if (expelled_ || peer(rank).shunned.exchange(true)) return depart(rank, State::kFailed, cause);
  for (Rank to = 0; to < size(); ++to) {
    if (to == rank || peer(to).state == State::kPresent) tell_of_expulsion(to, rank, cause);
  }
  shut_out(rank, cause);
}

void Mesh::lose(Rank rank, std::string_view cause) {
  if (rank == rank_ || peer(rank).state != State::kPresent) return;
  peer(rank).ticks_to_expulsion = kTurn * (rank_ < rank ? 1 : 2);
  depart(rank, State::kFailed, cause);
}

bool Mesh::has_failed(Rank rank) const { return peer(rank).state == State::kFailed; }

std::vector<Rank> Mesh::failed() const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < size(); ++rank) {
    if (has_failed(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::string Mesh::cause(Rank rank) const {
  return peer(rank).state == State::kPresent ? std::string() : peer(rank).cause;
}

void Mesh::check(Rank rank) const {
  if (has_failed(rank)) throw PeerError(rank, peer(rank).cause);
}

void Mesh::tick() {
  std::vector<Rank> doubtful;
  for (Rank rank = 0; rank < size(); ++rank) {
    Peer& other = peer(rank);
    const bool awaits_turn = other.state == State::kFailed && other.ticks_to_expulsion > 0;
    if (awaits_turn && --other.ticks_to_expulsion == 0) expel(rank, other.cause);
    if (!other.remote || (other.state != State::kPresent && !awaits_turn)) continue;
    if (is_running(rank)) ++other.quiet_ticks;
    if (other.pulse.take(other.link.fd())) transmit(rank, {Frame::Kind::kHeartbeat});
    if (other.pulse.silence() >= kDoubtAfter) doubtful.push_back(rank);
  }
  if (doubtful.empty()) return;
  const int turn = (doubtful.size() > 1 ? 2 : 0) + (doubtful.front() < rank_ ? 1 : 0);
  for (const Rank rank : doubtful) {
    const int silence = peer(rank).pulse.silence();
    if (silence < kFirstTurn + turn * kTurn) continue;
    expel(rank, fmt::format("it is cut off: its host has not answered rank {} for {} ms", rank_,
                            (silence * tick_).count()));
  }
}

void Mesh::tell_of_expulsion(Rank to, Rank rank, std::string_view cause) {
  if (peer(to).pulse.silence() >= kDoubtAfter) return;
  transmit(to, {Frame::Kind::kExpelled, static_cast<std::uint64_t>(rank),
                cause.substr(0, kMaxCauseBytes)});
}

void Mesh::hear_of_expulsion(Rank from, Rank rank, std::string_view cause) {
  if (peer(from).state != State::kPresent) return;
  if (rank == rank_) {
    expelled_ = true;
    listener_.load()->on_expelled(cause);
    say_failed(cause);
    const std::string why = fmt::format("the job has expelled this node: {}", cause);
    for (Rank other = 0; other < size(); ++other) {
      if (other != rank_) depart(other, State::kFailed, why);
    }
  } else if (peer(rank).state != State::kLeft && !peer(rank).shunned.exchange(true)) {
    tell_of_expulsion(rank, rank, cause);  // its accuser may have no way to
    shut_out(rank, cause);
  }
}

void Mesh::shut_out(Rank rank, std::string_view cause) {
  shutdown(peer(rank).link.fd(), SHUT_WR);
  depart(rank, State::kFailed, cause);
}

void Mesh::depart(Rank rank, State state, std::string_view cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (peer(rank).state != State::kPresent) return;
    peer(rank).cause = cause;
    peer(rank).state = state;
  }
  answered_.notify_all();
  if (Listener* listener = listener_) listener->on_departure();
}

}  // namespace farside::job
