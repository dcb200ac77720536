#include "fabric/ofi/endpoint.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "farside/detail/direct.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

using namespace std::chrono_literals;

/// A send costs as much as a hundred requests, so the requests of a burst share a message. The
/// first two of a burst, such as a value and its flag, leave at once.
constexpr auto kGapBetweenBursts = 5us;
constexpr int kSentAtOnce = 2;
constexpr auto kLongestHold = 50us;

std::byte* own_memory(Target target) {
  return reinterpret_cast<std::byte*>(target.address);  // NOLINT(performance-no-int-to-ptr)
}

void copy_locally(void* to, const void* from, std::size_t size) {
  detail::fence();  // keeps earlier stores before the loads of the source
  base::copy_words(to, from, size, base::Shared::kBoth);
  detail::fence();  // makes the copy visible before the operation counts as done
}

}  // namespace

OfiEndpoint::OfiEndpoint(Engine& engine, Progress& progress, Control& control)
    : engine_(engine),
      progress_(progress),
      control_(control),
      self_(control.rank()),
      states_(static_cast<std::size_t>(control.size())) {}

OfiEndpoint::~OfiEndpoint() {
  const Lock lock(engine_);
  for (PeerState* state : busy_) {
    // A reply must not land in memory that its owner has given up.
    if (!state->session.is_acknowledged(state->last_read)) engine_.shut_out(state->peer);
  }
}

OfiEndpoint::PeerState& OfiEndpoint::state_of(Rank peer) {
  if (PeerState* state = find(peer)) return *state;
  auto state =
      std::make_unique<PeerState>(PeerState{.peer = peer, .session = engine_.session_with(peer)});
  const Lock lock(engine_);
  return *(states_[static_cast<std::size_t>(peer)] = std::move(state));
}

/// Calls `request(state, far, offset, size)` for each piece of a transfer. Pieces end at word
/// boundaries of the remote memory.
template <class Request>
Ticket OfiEndpoint::post(Target far, std::size_t size, Request request) {
  PeerState& state = state_of(far.rank);
  Session& session = state.session;
  Lock lock(engine_);  // also keeps earlier stores before the loads of a source
  ++ticket_;
  std::size_t offset = 0;
  do {
    if (session.broken() || !session.has_room() || !session.is_acknowledged(state.fence)) {
      wait_for_room(lock, state);
    }
    const std::size_t rest = size - offset;
    const std::size_t piece =
        rest <= kLargestPayload ? rest : kLargestPayload - far.address % sizeof(Word);
    request(state, far, offset, piece);
    if (std::exchange(state.last_request, session.latest()) != session.latest()) {
      ++state.counters.doorbells;
    }
    state.last_ticket = ticket_;
    ++state.counters.requests;
    if (!std::exchange(state.listed, true)) busy_.push_back(&state);
    far.address += piece;
    offset += piece;
  } while (offset != size);
  send_or_hold(state);
  return ticket_;
}

void OfiEndpoint::send_or_hold(PeerState& state) {
  // The time does not matter in a batch, which holds the request, or after a wait, which ends a
  // burst.
  const bool is_timed = !batching_ && burst_of_last_post_ == burst_;
  const Clock::time_point now = is_timed ? Clock::now() : last_post_;
  if (now - std::exchange(last_post_, now) > kGapBetweenBursts) ++burst_;
  burst_of_last_post_ = burst_;
  if (std::exchange(state.burst, burst_) != burst_) state.sent_in_burst = 0;
  const bool is_due = state.sent_in_burst < kSentAtOnce || now - state.last_send > kLongestHold;
  if (is_due && !batching_) {
    state.session.send_open_message();
    state.sent_in_burst = std::min(state.sent_in_burst + 1, kSentAtOnce);
    state.last_send = last_post_ = Clock::now();
  }
  if (state.session.has_open_message()) {
    engine_.hold(state.peer);
    progress_.alert();
  }
  progress_.resume_checks();
}

[[gnu::flatten]] Ticket OfiEndpoint::put_value(Target to, const void* from, std::size_t size) {
  if (to.rank == self_) {
    copy_locally(own_memory(to), from, size);
    return ++ticket_;
  }
  WordReader source({static_cast<const std::byte*>(from), size});
  const auto request = [&](PeerState& state, Target far, std::size_t, std::size_t piece) {
    state.session.put(far, source, piece);
    // Asking for the acknowledgement now saves a flush its own message, but is wasted if no flush
    // follows. So guess that this put will be flushed if the put before last was. That also suits a
    // lock, which alternates a write that is flushed with a release that is not.
    state.flushed_puts <<= 1;
    if ((state.flushed_puts & 0b100U) != 0) state.session.request_ack(state.session.latest());
  };
  return post(to, size, request);
}

Ticket OfiEndpoint::get(Place to, Target from, std::size_t size) {
  if (from.rank == self_) {
    copy_locally(to.address, own_memory(from), size);
    return ++ticket_;
  }
  std::shared_ptr<WordWriter> writer;
  if (size > kLargestPayload) writer = std::make_shared<WordWriter>(std::span(to.address, size));
  const auto request = [&](PeerState& state, Target far, std::size_t offset, std::size_t piece) {
    state.session.get(to.address + offset, far, piece, writer);
    expect_answer(state, state.last_read = state.session.latest());
  };
  return post(from, size, request);
}

Ticket OfiEndpoint::atomic(Place old, Target at, Atomic operation) {
  if (at.rank == self_) {
    const Word value = operation.apply_to(own_memory(at));
    copy_locally(old.address, &value, sizeof value);
    return ++ticket_;
  }
  const auto request = [&](PeerState& state, Target far, std::size_t, std::size_t) {
    state.session.atomic(old.address, far, operation);
    expect_answer(state, state.last_read = state.session.latest());
  };
  return post(at, sizeof(Word), request);
}

void OfiEndpoint::read(void* to, Target from, std::size_t size) {
  get({.address = static_cast<std::byte*>(to)}, from, size);
  wait_for_answers(from.rank);
}

Word OfiEndpoint::atomic_now(Target at, Atomic operation) {
  Word old = 0;
  atomic({.address = reinterpret_cast<std::byte*>(&old)}, at, operation);
  wait_for_answers(at.rank);
  return old;
}

/// The peer carries out requests in order, so the fence only has to wait for earlier results.
void OfiEndpoint::remote_fence(Rank peer) {
  if (PeerState* state = find(peer)) state->fence = state->last_read;
}

void OfiEndpoint::expect_answer(PeerState& state, Sequence message) {
  state.drop_acknowledged();
  if (!state.awaited.empty() && state.awaited.back().message >= message) return;
  state.awaited.push_back({ticket_, message});
  ++state.counters.completions;
}

Ticket OfiEndpoint::flush(Rank peer) {
  const Lock lock(engine_);
  ++ticket_;
  if (PeerState* state = find(peer)) add_flush(*state);
  return ticket_;
}

Ticket OfiEndpoint::flush_all() {
  const Lock lock(engine_);
  ++ticket_;
  for (PeerState* state : busy_) add_flush(*state);
  return ticket_;
}

void OfiEndpoint::add_flush(PeerState& state) {
  ++burst_;
  state.flushed_puts |= 1U;
  if (ticket_ > state.written_off_after) return;
  if (state.session.is_acknowledged(state.last_request)) return;
  state.session.request_ack(state.last_request);
  expect_answer(state, state.last_request);
  engine_.hold(state.peer);
  if (!batching_) engine_.send_held();
  progress_.alert();
}

[[gnu::flatten]] void OfiEndpoint::set_batching(bool batching) {
  batching_ = batching;
  if (!batching) send_held();
}

void OfiEndpoint::send_held() {
  const Lock lock(engine_);
  engine_.send_held();
}

Counters OfiEndpoint::counters(Rank peer) const {
  const Lock lock(engine_);
  const PeerState* state = find(peer);
  return state != nullptr ? state->counters : Counters{};
}

[[gnu::flatten]] bool OfiEndpoint::serve() {
  ++burst_;
  engine_.report_losses();
  const Lock lock(engine_, std::try_to_lock);
  return lock && progress_.poll_once();
}

/// Polls until `condition` holds. If it throws, the session is broken, so no reply will land.
template <class Condition>
void OfiEndpoint::block(Lock& lock, PeerState& state, Condition condition) {
  ++burst_;
  for (base::Backoff backoff;;) {
    engine_.expect(state.peer);
    progress_.poll_once();
    if (condition()) return;
    const bool broken = state.session.broken();
    lock.unlock();
    if (broken) engine_.throw_lost(state.peer);
    notice_failure(state);
    backoff.pause();
    lock.lock();
  }
}

void OfiEndpoint::wait_for_room(Lock& lock, PeerState& state) {
  Session& session = state.session;
  block(lock, state, [&] {
    if (session.has_room() && session.is_acknowledged(state.fence)) return !session.broken();
    if (!session.expects_answer()) session.request_ack(session.latest());
    session.send_open_message();
    return false;
  });
}

void OfiEndpoint::wait_for_answers(Rank peer) {
  PeerState* state = find(peer);
  if (state == nullptr) return;
  Lock lock(engine_);
  block(lock, *state, [&] { return state->session.is_acknowledged(state->last_read); });
}

/// Closes the connection if the job knows that the peer has failed, which TCP may never notice.
void OfiEndpoint::notice_failure(PeerState& state) {
  try {
    control_.check(state.peer);
  } catch (const PeerError& error) {
    const Lock lock(engine_);
    state.session.connection().close(error.what());
  }
}

bool OfiEndpoint::test(Ticket ticket, PeerMask peers) { return advance(ticket, peers, true); }

bool OfiEndpoint::drained(Ticket ticket) { return advance(ticket, kAllPeers, false); }

bool OfiEndpoint::advance(Ticket ticket, PeerMask peers, bool reporting) {
  Lock lock(engine_);
  if (batching_) engine_.send_held();
  PeerState* unfinished = first_unfinished(ticket, peers, reporting);
  if (unfinished == nullptr) return true;
  ++burst_;
  engine_.expect(unfinished->peer);
  progress_.poll_once();
  unfinished = first_unfinished(ticket, peers, reporting);
  if (unfinished == nullptr) return true;
  const bool broken = unfinished->session.broken();
  lock.unlock();
  if (broken) engine_.throw_lost(unfinished->peer);
  notice_failure(*unfinished);
  return false;
}

/// Returns a peer with an unfinished operation up to `ticket`, or null. A broken session counts
/// only if `reporting`, and comes last, so that a fence that throws has still covered the
/// survivors.
OfiEndpoint::PeerState* OfiEndpoint::first_unfinished(Ticket ticket, PeerMask peers,
                                                      bool reporting) {
  std::erase_if(busy_, [](PeerState* state) {
    state->listed = !state->session.is_acknowledged(state->last_request);
    return !state->listed;
  });
  PeerState* lost = nullptr;
  for (PeerState* state : busy_) {
    if ((mask_of(state->peer) & peers) == 0) continue;
    state->drop_acknowledged();
    const bool awaits = !state->awaited.empty() && state->awaited.front().ticket <= ticket;
    if (!state->session.broken()) {
      if (awaits) return state;
    } else if (reporting && ticket <= state->written_off_after) {
      if (awaits || state->last_ticket <= ticket) lost = state;
    }
  }
  return lost;
}

void OfiEndpoint::write_off(Rank peer) {
  PeerState* state = find(peer);
  if (state == nullptr) return;
  const Lock lock(engine_);
  engine_.shut_out(peer);
  state->written_off_after = std::min(state->written_off_after, ticket_);
}

bool OfiEndpoint::quiet() const {
  const Lock lock(engine_);
  return std::ranges::all_of(busy_, [](const PeerState* state) {
    return state->session.broken() || state->session.is_acknowledged(state->last_request);
  });
}

}  // namespace farside::fabric::ofi
