// Posting: the first half of OfiEndpoint.

#include "fabric/ofi/endpoint.hpp"

#include "farside/detail/direct.hpp"

namespace farside::fabric::ofi {
namespace {

using namespace std::chrono_literals;

/// A send costs as much as a hundred requests, so those of a burst share one. Its first two, such
/// as a value and its flag, leave at once.
constexpr auto kGapBetweenBursts = 5us;
constexpr int kSentAtOnce = 2;
constexpr auto kLongestHold = 50us;

std::byte* own_memory(Target target) {
  return reinterpret_cast<std::byte*>(target.address);  // NOLINT(performance-no-int-to-ptr)
}

void copy_at_home(void* to, const void* from, std::size_t size) {
  detail::fence();  // earlier stores are out before the source is read
  base::copy_words(to, from, size, base::Shared::kBoth);
  detail::fence();  // and the copy is out before it counts as done
}

}  // namespace

OfiEndpoint::OfiEndpoint(Engine& engine, Progress& progress, Control& control)
    : engine_(engine),
      progress_(progress),
      control_(control),
      self_(control.rank()),
      routes_(static_cast<std::size_t>(control.size())) {}

OfiEndpoint::~OfiEndpoint() {
  const Lock lock(engine_);
  for (Route* route : busy_) {
    // A reply must not land in memory that its owner has given up.
    if (!route->link.has_confirmed(route->last_question)) engine_.shut_out(route->peer);
  }
}

OfiEndpoint::Route& OfiEndpoint::reach(Rank peer) {
  if (Route* route = find(peer)) return *route;
  auto route = std::make_unique<Route>(Route{.peer = peer, .link = engine_.reach(peer)});
  const Lock lock(engine_);
  return *(routes_[static_cast<std::size_t>(peer)] = std::move(route));
}

/// Calls `request(route, far, offset, size)` on pieces that are cut between the far end's words.
template <class Request>
Ticket OfiEndpoint::post(Target far, std::size_t size, Request request) {
  Route& route = reach(far.rank);
  Link& link = route.link;
  Lock lock(engine_);  // also a fence: earlier stores are out before a source is read
  ++ticket_;
  std::size_t offset = 0;
  do {
    if (link.broken() || !link.has_room() || !link.has_confirmed(route.fence)) {
      wait_for_room(lock, route);
    }
    const std::size_t rest = size - offset;
    const std::size_t piece =
        rest <= kLargestPayload ? rest : kLargestPayload - far.address % sizeof(Word);
    request(route, far, offset, piece);
    if (std::exchange(route.last_request, link.latest()) != link.latest()) {
      ++route.counters.doorbells;
    }
    route.last_ticket = ticket_;
    ++route.counters.requests;
    if (!std::exchange(route.listed, true)) busy_.push_back(&route);
    far.address += piece;
    offset += piece;
  } while (offset != size);
  send_or_hold(route);
  return ticket_;
}

void OfiEndpoint::send_or_hold(Route& route) {
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_post_, now) > kGapBetweenBursts) ++burst_;
  if (std::exchange(route.burst, burst_) != burst_) route.sent_in_burst = 0;
  if (!batching_ && (route.sent_in_burst < kSentAtOnce || now - route.last_send > kLongestHold)) {
    route.link.send_draft();
    route.sent_in_burst = std::min(route.sent_in_burst + 1, kSentAtOnce);
    route.last_send = last_post_ = Clock::now();
  }
  if (route.link.has_draft() || route.link.pipe().has_backlog()) {
    engine_.hold(route.peer);
    progress_.alert();
  }
}

Ticket OfiEndpoint::put_value(Target to, const void* from, std::size_t size) {
  if (to.rank == self_) {
    copy_at_home(own_memory(to), from, size);
    return ++ticket_;
  }
  WordReader source({static_cast<const std::byte*>(from), size});
  return post(to, size, [&](Route& route, Target far, std::size_t, std::size_t piece) {
    route.link.put(far, source, piece);
    // Asking now spares a flush its own message, and is wasted if none follows. The put before
    // last is the guide, which also suits a lock: a write that is flushed, a release that is not.
    route.flushed_puts <<= 1;
    if ((route.flushed_puts & 0b100U) != 0) route.link.ask_to_confirm(route.link.latest());
  });
}

Ticket OfiEndpoint::get(Place to, Target from, std::size_t size) {
  if (from.rank == self_) {
    copy_at_home(to.address, own_memory(from), size);
    return ++ticket_;
  }
  std::shared_ptr<WordWriter> writer;
  if (size > kLargestPayload) writer = std::make_shared<WordWriter>(std::span(to.address, size));
  return post(from, size, [&](Route& route, Target far, std::size_t offset, std::size_t piece) {
    route.link.get(to.address + offset, far, piece, writer);
    expect_answer(route, route.last_question = route.link.latest());
  });
}

Ticket OfiEndpoint::atomic(Place old, Target at, Atomic operation) {
  if (at.rank == self_) {
    const Word value = apply(operation, own_memory(at));
    copy_at_home(old.address, &value, sizeof value);
    return ++ticket_;
  }
  return post(at, sizeof(Word), [&](Route& route, Target far, std::size_t, std::size_t) {
    route.link.atomic(old.address, far, operation);
    expect_answer(route, route.last_question = route.link.latest());
  });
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

/// The peer keeps the order of requests anyway. What is left is that earlier results land first.
void OfiEndpoint::remote_fence(Rank peer) {
  if (Route* route = find(peer)) route->fence = route->last_question;
}

void OfiEndpoint::expect_answer(Route& route, Sequence message) {
  route.forget_paid_debts();
  if (!route.debts.empty() && route.debts.back().message >= message) return;
  route.debts.push_back({ticket_, message});
  ++route.counters.completions;
}

Ticket OfiEndpoint::flush(Rank peer) {
  const Lock lock(engine_);
  ++ticket_;
  if (Route* route = find(peer)) add_flush(*route);
  return ticket_;
}

Ticket OfiEndpoint::flush_all() {
  const Lock lock(engine_);
  ++ticket_;
  for (Route* route : busy_) add_flush(*route);
  return ticket_;
}

void OfiEndpoint::add_flush(Route& route) {
  ++burst_;
  route.flushed_puts |= 1U;
  if (route.link.has_confirmed(route.last_request) || ticket_ > route.written_off_after) return;
  route.link.ask_to_confirm(route.last_request);
  expect_answer(route, route.last_request);
  engine_.hold(route.peer);
  if (!batching_) engine_.send_held();
  progress_.alert();
}

void OfiEndpoint::set_batching(bool batching) {
  batching_ = batching;
  if (!batching) send_held();
}

void OfiEndpoint::send_held() {
  const Lock lock(engine_);
  engine_.send_held();
}

Counters OfiEndpoint::counters(Rank peer) const {
  const Lock lock(engine_);
  const Route* route = find(peer);
  return route != nullptr ? route->counters : Counters{};
}

}  // namespace farside::fabric::ofi
