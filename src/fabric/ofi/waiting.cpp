// Waiting and failing: the other half of OfiEndpoint.

#include <algorithm>

#include "base/backoff.hpp"
#include "fabric/ofi/endpoint.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {

bool OfiEndpoint::serve() {
  ++burst_;
  engine_.report_losses();
  const Lock lock(engine_, std::try_to_lock);
  return lock && progress_.lend();
}

/// Serves until `condition` holds. If it throws, the link is broken, so no reply will land.
template <class Condition>
void OfiEndpoint::block(Lock& lock, Route& route, Condition condition) {
  ++burst_;
  for (base::Backoff backoff;;) {
    progress_.lend();
    if (condition()) return;
    const bool broken = route.link.broken();
    lock.unlock();
    if (broken) engine_.throw_lost(route.peer);
    notice_failure(route);
    backoff.pause();
    lock.lock();
  }
}

void OfiEndpoint::wait_for_room(Lock& lock, Route& route) {
  Link& link = route.link;
  block(lock, route, [&] {
    if (link.has_room() && link.has_confirmed(route.fence)) return !link.broken();
    if (!link.expects_answer()) link.ask_to_confirm(link.latest());
    link.send_draft();
    engine_.hold(route.peer);  // in case the provider had no room
    return false;
  });
}

void OfiEndpoint::wait_for_answers(Rank peer) {
  Route* route = find(peer);
  if (route == nullptr) return;
  Lock lock(engine_);
  block(lock, *route, [&] { return route->link.has_confirmed(route->last_question); });
}

/// The job may hear of a death that the connection never does.
void OfiEndpoint::notice_failure(Route& route) {
  try {
    control_.check(route.peer);
  } catch (const PeerError& error) {
    const Lock lock(engine_);
    route.link.pipe().close(error.what());
  }
}

bool OfiEndpoint::test(Ticket ticket, PeerMask peers) { return advance(ticket, peers, true); }

bool OfiEndpoint::drained(Ticket ticket) { return advance(ticket, kAllPeers, false); }

bool OfiEndpoint::advance(Ticket ticket, PeerMask peers, bool reporting) {
  Lock lock(engine_);
  if (batching_) engine_.send_held();
  if (first_owing(ticket, peers, reporting) == nullptr) return true;
  ++burst_;
  progress_.lend();
  Route* owing = first_owing(ticket, peers, reporting);
  if (owing == nullptr) return true;
  const bool broken = owing->link.broken();
  lock.unlock();
  if (broken) engine_.throw_lost(owing->peer);
  notice_failure(*owing);
  return false;
}

/// A route on which an operation up to `ticket` is not done. A broken one comes last, so that a
/// fence that throws has still covered the survivors; and only if it is to be reported.
OfiEndpoint::Route* OfiEndpoint::first_owing(Ticket ticket, PeerMask peers, bool reporting) {
  std::erase_if(busy_, [](Route* route) {
    route->listed = !route->link.has_confirmed(route->last_request);
    return !route->listed;
  });
  Route* lost = nullptr;
  for (Route* route : busy_) {
    if ((mask_of(route->peer) & peers) == 0) continue;
    route->forget_paid_debts();
    const bool owes = !route->debts.empty() && route->debts.front().ticket <= ticket;
    if (!route->link.broken()) {
      if (owes) return route;
    } else if (reporting && ticket <= route->written_off_after) {
      if (owes || route->last_ticket <= ticket) lost = route;
    }
  }
  return lost;
}

void OfiEndpoint::write_off(Rank peer) {
  Route* route = find(peer);
  if (route == nullptr) return;
  const Lock lock(engine_);
  engine_.shut_out(peer);
  route->written_off_after = std::min(route->written_off_after, ticket_);
}

bool OfiEndpoint::quiet() const {
  const Lock lock(engine_);
  return std::ranges::all_of(busy_, [](const Route* route) {
    return route->link.broken() || route->link.has_confirmed(route->last_request);
  });
}

}  // namespace farside::fabric::ofi
