// The other half of VerbsEndpoint: connecting, waiting, and reporting failures.

#include <algorithm>

#include "base/backoff.hpp"
#include "fabric/verbs/endpoint.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

constexpr unsigned kPollsBetweenChecks = 32;
constexpr std::chrono::milliseconds kEventCheckInterval(10);

}  // namespace

VerbsEndpoint::Link& VerbsEndpoint::reach(Rank peer) {
  Link* link = find(peer);
  if (link == nullptr) return connect(peer);
  if (link->broken()) report(*link);
  return *link;
}

VerbsEndpoint::Link& VerbsEndpoint::connect(Rank peer) {
  send_held();
  if (!staging_) staging_ = std::make_unique<Staging>(device_);
  if (!domain_) domain_.emplace(device_);
  auto fresh = std::make_unique<Link>(device_, domain_->get(), peer);
  fresh->connect([&](std::string_view request) {
    control_.check(peer);
    return control_.ask(peer, request);
  });
  Link& link = *links_.emplace_back(std::move(fresh));
  by_rank_[static_cast<std::size_t>(peer)].store(&link, std::memory_order_release);
  return link;
}

Ticket VerbsEndpoint::begin_request(Link& link) {
  if (!link.has_room()) wait_for_room(link, &Connection::has_room);
  if (link.broken()) report(link);
  if (!link.listed) {
    link.listed = true;
    busy_.push_back(&link);
    quiet_.store(false, std::memory_order_relaxed);
  }
  return ++ticket_;
}

void VerbsEndpoint::end_request(Link& link) {
  if (!batching_) send(link);
  if (link.broken()) report(link);
}

bool VerbsEndpoint::test(Ticket ticket, PeerMask peers) {
  const bool done = progress(ticket, peers);
  for (Link* link : broken_) {
    const bool lost = link->first_lost() <= ticket && ticket <= link->reported_at;
    if (lost && (mask_of(link->peer()) & peers) != 0) report(*link);
  }
  return done;
}

bool VerbsEndpoint::progress(Ticket ticket, PeerMask peers) {
  bool done = true;
  for (Link* link : busy_) {
    const bool awaited = (mask_of(link->peer()) & peers) != 0 && !link->reached(ticket);
    if (awaited) link->ask_for_completion(ticket);
    send(*link);
    if (awaited) {
      poll(*link);
      done = done && link->reached(ticket);
    }
  }
  retire_idle_links();
  return done;
}

void VerbsEndpoint::wait(Ticket ticket, Rank peer) {
  for (base::Backoff backoff; !test(ticket, mask_of(peer));) backoff.pause();
}

void VerbsEndpoint::wait_for_room(Link& link, bool (Connection::*has_room)() const) {
  // A full queue holds a signalled request, and a broken one is empty.
  poll(link);
  if ((link.*has_room)()) return;
  send_held();
  for (base::Backoff backoff; poll(link), !(link.*has_room)();) backoff.pause();
}

void VerbsEndpoint::send_held() {
  for (Link* link : busy_) send(*link);
}

void VerbsEndpoint::send(Link& link) {
  if (link.send()) return;
  for (base::Backoff backoff; poll(link), !link.send();) backoff.pause();
}

void VerbsEndpoint::poll(Link& link) {
  if (link.broken() || link.poll() || ++link.empty_polls % kPollsBetweenChecks != 0) return;
  // The job hears of a death long before the NIC gives up.
  try {
    control_.check(link.peer());
  } catch (const PeerError& error) {
    link.fail(error.what());
  }
  // An overrun completion queue only falls silent.
  if (const Deadline now = std::chrono::steady_clock::now(); now >= link.next_event_check) {
    link.next_event_check = now + kEventCheckInterval;
    link.check_events();
  }
}

void VerbsEndpoint::retire_idle_links() {
  std::erase_if(busy_, [this](Link* link) {
    link->listed = !link->idle();
    if (link->broken()) broken_.push_back(link);
    return !link->listed;
  });
  if (busy_.empty()) quiet_.store(true, std::memory_order_release);
}

void VerbsEndpoint::write_off(Rank peer) {
  Link* link = find(peer);
  if (link == nullptr || (link->idle() && !link->broken())) return;
  link->fail("it has failed");
  link->reported_at = std::min(link->reported_at, ticket_);
  retire_idle_links();
}

/// A peer that shuts this node out falls silent too. It says so first, and its answer comes later.
void VerbsEndpoint::give_up_on(const Link& link) {
  try {
    control_.ask(link.peer(), {});
  } catch (const PeerError&) {
    control_.check(link.peer());  // if this passes, it has left or is stopped
  }
  control_.lose(link.peer(), link.cause());
}

void VerbsEndpoint::report(Link& link) {
  retire_idle_links();
  link.reported_at = std::min(link.reported_at, ticket_);
  if (link.went_unanswered() && link.peer() != control_.rank()) give_up_on(link);
  control_.check(link.peer());  // the job may know why
  throw PeerError(link.peer(), link.cause());
}

}  // namespace farside::fabric::verbs
