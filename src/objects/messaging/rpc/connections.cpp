// A server waits for no single caller. If a connection has no room for an answer, it queues the
// rest, and past a ring's worth it reads no more requests there. So long messages lie in ordinary
// memory only while they are under way. While those are many, calls that may add to them wait.

#include "objects/messaging/rpc/connections.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

namespace farside::rpc {
namespace {

using namespace std::chrono_literals;

// Long calls wait while two or more connections hold `kMostHeldBytes`. They also wait while those
// that are not slow hold `kBusyBytes`, and these count as slow once they move under `kLeastMoved`
// in a `kReview`.
constexpr std::size_t kMostHeldBytes = std::size_t{256} << 20;
constexpr std::size_t kBusyBytes = std::size_t{16} << 20;
constexpr std::size_t kLeastMoved = std::size_t{2} << 20;
constexpr auto kReview = 100ms;

}  // namespace

bool Connections::Connection::can_send() const {
  return !answers.empty() && (channel.has_room_for(answers.front().message) || channel.is_closed());
}

FrameHeader Connections::Connection::next_frame() const {
  return has_failed || queued_bytes >= channel.ring_bytes() ? FrameHeader{} : channel.peek();
}

void Connections::Connection::discard_answers() {
  answers.clear();
  queued_bytes = 0;
}

void Connections::Connection::drop() {
  has_failed = true;
  request = {};
  discard_answers();
}

Connections::Connections(Node& node, std::shared_ptr<const Memory> memory)
    : node_(node),
      memory_(std::move(memory)),
      opened_(memory_->requests.head().member(&Inboxes::Head::opened)) {}

bool Connections::is_ready() const {
  return std::ranges::any_of(connections_, [&](const auto& each) { return is_ready(*each); }) ||
         opened_.load() != connections_.size() || (may_hold_ && holds_for_failed());
}

bool Connections::is_ready(const Connection& connection) const {
  const FrameHeader header = connection.next_frame();
  return (header &&
          !(may_hold_ && may_start_long(connection, header) && holds(kMostHeldBytes, true))) ||
         connection.can_send();
}

void Connections::advance(const Dispatch& dispatch) {
  bool has_stepped = false;
  for (const std::unique_ptr<Connection>& connection : connections_) {
    has_stepped |= step(*connection, dispatch);
  }
  accept();
  if (!may_hold_) return;
  drop_failed();
  may_hold_ = std::ranges::any_of(connections_, [](auto& each) { return each->held_bytes() != 0; });
  if (!holds(kBusyBytes, false)) review_at_.reset();
  if (has_stepped || !review_at_) return;

  // The calls that wait keep the server ready, so that it looks at the clock. This slows that loop.
  const auto can_move = [](const auto& each) {
    return each->can_send() || (each->held_bytes() != 0 && each->next_frame());
  };
  // No case reaches it: their messages are short.
  std::ignore = node_.await_write_until(Deadline::clock::now() + 200us,
                                        [&] { return std::ranges::any_of(connections_, can_move); },
                                        {node_.rank()});
}

void Connections::accept() {
  for (const Word opened = opened_.load(); connections_.size() < opened;) {
    const auto index = static_cast<std::uint32_t>(connections_.size());
    connections_.push_back(std::make_unique<Connection>(
        Connection{Channel(node_, memory_->requests.inbox(index)), index}));
  }
}

/// True if anything has moved.
bool Connections::step(Connection& connection, const Dispatch& dispatch) {
  const bool counts = may_hold_ && !connection.is_slow && connection.held_bytes() != 0;
  const Word before = connection.channel.bytes_passed();
  if (!connection.answers.empty()) send_queued(connection);
  const FrameHeader header = connection.next_frame();
  if (header && !(may_hold_ && must_wait(connection, header))) {
    receive(connection, header, dispatch);
  }
  if (counts) moved_bytes_ += connection.channel.bytes_passed() - before;
  connection.is_slow &= connection.held_bytes() != 0;
  return connection.channel.bytes_passed() != before;
}

void Connections::receive(Connection& from, FrameHeader header, const Dispatch& dispatch) {
  from.channel.accept();  // the client has connected before its first frame
  from.channel.prefetch();
  if (from.channel.receive(header, from.request)) {
    // A handler's answer may drop the connection, so the request is kept apart from it.
    Assembly request = std::exchange(from.request, {});
    if (header.kind != FrameHeader::kCancel) {
      if (from.procedures.size() <= header.call) from.procedures.resize(header.call + 1U);
      from.procedures[header.call] = header.kind;
      dispatch({from.channel.peer(), from.index, static_cast<std::uint32_t>(header.call)},
               header.kind, request.bytes());
    }
    request.clear();
    from.request = std::move(request);
  } else {
    may_hold_ = true;
  }
  unless_failed(from, [&] { from.channel.return_room(); });
}

void Connections::answer(CallId call, Outcome outcome, ByteSpan bytes) {
  if (discards_answers_) return;
  Connection& to = *connections_[call.connection];
  Outgoing message = {static_cast<std::uint8_t>(outcome), static_cast<std::uint16_t>(call.number),
                      bytes};
  if (to.answers.empty()) unless_failed(to, [&] { to.channel.send(message); });
  to.had_short_answer = bytes.size() <= to.channel.ring_bytes();
  if (!to.had_short_answer) has_long_answers_.set(to.procedures[call.number]);
  if (message.is_sent || to.has_failed) return;
  to.queued_bytes += to.answers.emplace_back(message).bytes.size();
  may_hold_ = true;
}

void Connections::send_queued(Connection& to) {
  if (to.channel.is_closed()) to.discard_answers();
  while (!to.answers.empty() && to.channel.has_room_for(to.answers.front().message)) {
    unless_failed(to, [&] { to.channel.send(to.answers.front().message); });
    if (to.has_failed || !to.answers.front().message.is_sent) return;
    to.queued_bytes -= to.answers.front().bytes.size();
    to.answers.pop_front();
  }
}

/// Runs an action that writes to the caller, and drops the connection if the caller has failed.
template <class Action>
void Connections::unless_failed(Connection& connection, Action action) {
  while (!connection.has_failed) {
    try {
      return action();
    } catch (const PeerError& error) {
      if (error.rank() == node_.rank()) throw;
      // An error about another rank was kept from a handler's destructor, and is thrown only once.
      if (error.rank() == connection.channel.peer()) connection.drop();
    }
  }
}

/// True for the first frame of a request that is long, or whose procedure has given a long answer.
bool Connections::may_start_long(const Connection& from, FrameHeader header) const {
  return from.request.bytes().empty() &&
         (header.rest > from.channel.ring_bytes() || has_long_answers_[header.kind]);
}

/// True if two or more connections together hold that much.
bool Connections::holds(std::size_t bytes, bool counts_slow) const {
  std::size_t held = 0;
  std::size_t holders = 0;
  for (const std::unique_ptr<Connection>& connection : connections_) {
    if (connection->held_bytes() == 0 || (connection->is_slow && !counts_slow)) continue;
    held += connection->held_bytes();
    ++holders;
  }
  return holders > 1 && held >= bytes;
}

bool Connections::must_wait(const Connection& from, FrameHeader header) {
  if (!may_start_long(from, header)) return false;
  if (holds(kMostHeldBytes, true)) return true;
  const bool seems_short = from.had_short_answer && header.rest <= from.channel.ring_bytes();
  if (seems_short || !holds(kBusyBytes, false)) return false;

  const Deadline now = Deadline::clock::now();
  if (review_at_ && now < *review_at_) return true;
  const bool are_slow = review_at_ && moved_bytes_ < kLeastMoved;
  review_at_ = now + kReview;
  moved_bytes_ = 0;
  for (const std::unique_ptr<Connection>& connection : connections_) {
    connection->is_slow |= are_slow && connection->held_bytes() != 0;
  }
  return !are_slow;
}

/// True if a caller has failed in the middle of a long message, which must then be freed.
bool Connections::holds_for_failed() const try {
  for (const std::unique_ptr<Connection>& connection : connections_) {
    if (connection->held_bytes() != 0) node_.check_alive({connection->channel.peer()});
  }
  return false;
} catch (const PeerError&) {
  return true;
}

void Connections::drop_failed() {
  for (const std::unique_ptr<Connection>& connection : connections_) {
    if (connection->held_bytes() == 0) continue;
    unless_failed(*connection, [&] { node_.check_alive({connection->channel.peer()}); });
  }
}

void Connections::finish_answers() {
  for (const std::unique_ptr<Connection>& connection : connections_) {
    while (!connection->answers.empty()) {
      unless_failed(*connection, [&] {
        // No case needs it: the loop would spin instead.
        node_.await_write([&] { return connection->can_send(); }, {connection->channel.peer()});
      });
      send_queued(*connection);
    }
  }
}

void Connections::discard_answers() {
  discards_answers_ = true;
  for (const std::unique_ptr<Connection>& connection : connections_) connection->discard_answers();
}

void Connections::close() {
  memory_->requests.head().member(&Inboxes::Head::is_closed).store(1);
  node_.memory_fence();  // or it misses a client that connects meanwhile and misses the store
  accept();
  for (const std::unique_ptr<Connection>& connection : connections_) {
    if (!connection->channel.accept()) continue;
    unless_failed(*connection, [&] { connection->channel.close(); });
  }
}

}  // namespace farside::rpc
