// A server waits for no single caller. If a connection has no room for an answer, it queues the
// rest and reads no more requests there until that is sent. So long messages lie in ordinary memory
// only while they are under way, and the server starts no further call while those are too many.

#include "objects/messaging/rpc/connections.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace farside::rpc {
namespace {

/// While two or more connections hold this much in all, only they are served.
constexpr std::size_t kMostHeldBytes = std::size_t{16} << 20;

/// Connections that do not move for this long stop counting towards that.
constexpr std::chrono::milliseconds kPatience{100};

}  // namespace

std::size_t Connections::Connection::held_bytes() const {
  std::size_t bytes = request.bytes().empty() ? 0 : request.capacity();
  for (const QueuedAnswer& queued : answers) bytes += sizeof queued + queued.bytes.size();
  return bytes;
}

bool Connections::Connection::is_ready() const {
  if (has_failed) return false;
  if (answers.empty()) return static_cast<bool>(channel.peek());
  return channel.has_room_for(answers.front().message) || channel.is_closed();
}

void Connections::Connection::drop() {
  has_failed = true;
  request = {};
  answers.clear();
}

Connections::Connections(Node& node, std::shared_ptr<const Memory> memory)
    : node_(node),
      memory_(std::move(memory)),
      opened_(memory_->requests.head().member(&Inboxes::Head::opened)) {}

bool Connections::is_ready() const {
  return std::ranges::any_of(connections_, [](const auto& each) { return each->is_ready(); }) ||
         opened_.load() != connections_.size() || (may_hold_ && holds_for_failed());
}

void Connections::advance(const Dispatch& dispatch) {
  for (const std::unique_ptr<Connection>& connection : connections_) {
    if (may_hold_ && connection->is_ready() && connection->held_bytes() == 0) make_room(dispatch);
    step(*connection, dispatch);
  }
  accept();
  if (may_hold_) drop_failed();
}

void Connections::accept() {
  for (const Word opened = opened_.load(); connections_.size() < opened;) {
    const auto index = static_cast<std::uint32_t>(connections_.size());
    connections_.push_back(std::make_unique<Connection>(
        Connection{Channel(node_, memory_->requests.inbox(index)), index}));
  }
}

void Connections::step(Connection& connection, const Dispatch& dispatch) {
  if (connection.has_failed) return;
  if (!connection.answers.empty()) return send_queued(connection);
  if (const FrameHeader header = connection.channel.peek()) receive(connection, header, dispatch);
}

void Connections::receive(Connection& from, FrameHeader header, const Dispatch& dispatch) {
  from.channel.accept();  // the client has connected before its first frame
  from.channel.prefetch();
  from.is_stalled = false;
  if (from.channel.receive(header, from.request)) {
    // A handler's answer may drop the connection, so the request is kept apart from it.
    Assembly request = std::exchange(from.request, {});
    if (header.kind != FrameHeader::kCancel) {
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
  Connection& to = *connections_[call.connection];
  Outgoing message = {static_cast<std::uint8_t>(outcome), static_cast<std::uint16_t>(call.number),
                      bytes};
  if (discards_answers_) return;
  if (to.answers.empty()) unless_failed(to, [&] { to.channel.send(message); });
  if (message.is_sent || to.has_failed) return;
  QueuedAnswer& queued =
      to.answers.emplace_back(QueuedAnswer{{message.rest.begin(), message.rest.end()}, message});
  queued.message.rest = queued.bytes;
  may_hold_ = true;
}

void Connections::send_queued(Connection& to) {
  if (to.channel.is_closed()) to.answers.clear();
  while (!to.answers.empty() && to.channel.has_room_for(to.answers.front().message)) {
    to.is_stalled = false;
    unless_failed(to, [&] { to.channel.send(to.answers.front().message); });
    if (to.has_failed || !to.answers.front().message.is_sent) return;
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

bool Connections::holds_too_much() {
  std::size_t bytes = 0;
  std::size_t moving = 0;
  may_hold_ = false;
  for (const std::unique_ptr<Connection>& connection : connections_) {
    const std::size_t held = connection->held_bytes();
    may_hold_ |= held != 0;
    if (held == 0 || connection->is_stalled) continue;
    bytes += held;
    ++moving;
  }
  return moving > 1 && bytes >= kMostHeldBytes;
}

void Connections::make_room(const Dispatch& dispatch) {
  const auto can_move = [](const auto& each) { return each->is_moving() && each->is_ready(); };
  const auto one_can_move = [&] { return std::ranges::any_of(connections_, can_move); };
  while (holds_too_much()) {
    const Deadline give_up = Deadline::clock::now() + kPatience;
    // No case reaches it: their messages are short.
    const bool has_moved = node_.await_write_until(give_up, one_can_move, {node_.rank()});
    for (const std::unique_ptr<Connection>& connection : connections_) {
      if (can_move(connection)) step(*connection, dispatch);
      if (!has_moved) connection->is_stalled = true;
    }
  }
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
        node_.await_write([&] { return connection->is_ready(); }, {connection->channel.peer()});
      });
      send_queued(*connection);
    }
  }
}

void Connections::discard_answers() {
  discards_answers_ = true;
  for (const std::unique_ptr<Connection>& connection : connections_) connection->answers.clear();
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
