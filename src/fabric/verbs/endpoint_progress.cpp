// The half of VerbsEndpoint that connects, waits and reports failures.

#include <algorithm>

#include "base/backoff.hpp"
#include "fabric/verbs/endpoint.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

constexpr unsigned kPollsBetweenChecks = 32;
constexpr std::chrono::milliseconds kEventCheckInterval(10);

}  // namespace

VerbsEndpoint::TrackedConnection& VerbsEndpoint::connection_to(Rank peer) {
  TrackedConnection* connection = find(peer);
  if (connection == nullptr) return connect(peer);
  if (connection->broken()) report(*connection);
  return *connection;
}

VerbsEndpoint::TrackedConnection& VerbsEndpoint::connect(Rank peer) {
  send_held();
  if (!staging_) staging_ = std::make_unique<Staging>(device_);
  if (!domain_) domain_.emplace(device_);
  auto fresh = std::make_unique<TrackedConnection>(device_, domain_->get(), peer);
  fresh->take_word_tickets_from(ticket_);
  fresh->connect([&](std::string_view request) {
    control_.check(peer);
    return control_.ask(peer, request);
  });
  TrackedConnection& connection = *connections_.emplace_back(std::move(fresh));
  by_rank_[static_cast<std::size_t>(peer)].store(&connection, std::memory_order_release);
  return connection;
}

Ticket VerbsEndpoint::begin_request(TrackedConnection& connection) {
  if (!connection.has_room()) wait_for_room(connection, &Connection::has_room);
  if (connection.broken()) report(connection);
  if (!connection.listed) {
    connection.listed = true;
    busy_.push_back(&connection);
    quiet_.store(false, std::memory_order_relaxed);
  }
  return ++ticket_;
}

void VerbsEndpoint::end_request(TrackedConnection& connection) {
  if (!batching_) send(connection);
  if (connection.broken()) report(connection);
}

bool VerbsEndpoint::test(Ticket ticket, PeerMask peers) {
  const bool done = progress(ticket, peers);
  for (TrackedConnection* connection : broken_) {
    const bool lost = connection->first_lost() <= ticket && ticket <= connection->reported_at;
    if (lost && (mask_of(connection->peer()) & peers) != 0) report(*connection);
  }
  return done;
}

bool VerbsEndpoint::progress(Ticket ticket, PeerMask peers) {
  bool done = true;
  for (TrackedConnection* connection : busy_) {
    const bool awaited = (mask_of(connection->peer()) & peers) != 0 && !connection->reached(ticket);
    if (awaited) connection->ask_for_completion(ticket);
    send(*connection);
    if (awaited) {
      poll(*connection);
      done = done && connection->reached(ticket);
    }
  }
  retire_idle();
  return done;
}

void VerbsEndpoint::wait(Ticket ticket, Rank peer) {
  for (base::Backoff backoff; !test(ticket, mask_of(peer));) backoff.pause();
}

void VerbsEndpoint::wait_for_room(TrackedConnection& connection,
                                  bool (Connection::*has_room)() const) {
  // This ends, since a full queue holds a signalled request and a broken one is empty.
  poll(connection);
  if ((connection.*has_room)()) return;
  send_held();
  for (base::Backoff backoff; poll(connection), !(connection.*has_room)();) backoff.pause();
}

void VerbsEndpoint::send_held() {
  for (TrackedConnection* connection : busy_) send(*connection);
}

void VerbsEndpoint::send(TrackedConnection& connection) {
  if (connection.send()) return;
  for (base::Backoff backoff; poll(connection), !connection.send();) backoff.pause();
}

void VerbsEndpoint::poll(TrackedConnection& connection) {
  if (connection.broken() || connection.poll() ||
      ++connection.empty_polls % kPollsBetweenChecks != 0)
    return;
  // The job hears of a death long before the NIC gives up.
  try {
    control_.check(connection.peer());
  } catch (const PeerError& error) {
    connection.fail(error.what());
  }
  // No completion reports that the completion queue has overrun; only an event does.
  if (const Deadline now = std::chrono::steady_clock::now(); now >= connection.next_event_check) {
    connection.next_event_check = now + kEventCheckInterval;
    connection.check_events();
  }
}

void VerbsEndpoint::retire_idle() {
  std::erase_if(busy_, [this](TrackedConnection* connection) {
    connection->listed = !connection->idle();
    if (connection->broken()) broken_.push_back(connection);
    return !connection->listed;
  });
  if (busy_.empty()) quiet_.store(true, std::memory_order_release);
}

void VerbsEndpoint::write_off(Rank peer) {
  TrackedConnection* connection = find(peer);
  if (connection == nullptr || (connection->idle() && !connection->broken())) return;
  connection->fail("it has failed");
  connection->reported_at = std::min(connection->reported_at, ticket_);
  retire_idle();
}

/// Reports a silent peer to the job. A peer that has shut this node out is silent too, so this asks
/// it first: news of the shut-out would arrive before its answer.
void VerbsEndpoint::give_up_on(const TrackedConnection& connection) {
  try {
    control_.ask(connection.peer(), {});
  } catch (const PeerError&) {
    control_.check(connection.peer());  // if this passes, it has left or is stopped
  }
  control_.lose(connection.peer(), connection.cause());
}

void VerbsEndpoint::report(TrackedConnection& connection) {
  retire_idle();
  connection.reported_at = std::min(connection.reported_at, ticket_);
  if (connection.went_unanswered() && connection.peer() != control_.rank()) give_up_on(connection);
  control_.check(connection.peer());  // the job may know why
  throw PeerError(connection.peer(), connection.cause());
}

}  // namespace farside::fabric::verbs
