// A thread takes replies off a connection whenever it waits on it, for room as well as for a reply.
// So a server that waits for room for its replies never waits for a thread that waits for it.

#include "objects/messaging/rpc/client.hpp"

#include <fmt/format.h>

#include <exception>
#include <utility>

#include "farside/objects/detail/arguments.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "objects/messaging/rpc/specified.hpp"

namespace farside::rpc {
namespace {

constexpr std::string_view kClosed = "the server has destroyed its Rpc";

std::string failure_text(const Object& rpc, Rank server, std::string_view cause) {
  return fmt::format("a call to rank {} of \"{}\" failed: {}", server, rpc.name(), cause);
}

[[noreturn]] void refuse_server(const Object& rpc, Rank rank) {
  throw RangeError(
      fmt::format("rank {} is no server of \"{}\"; call one of its servers", rank, rpc.name()));
}

}  // namespace

using detail::Outcome;

Client::Client(const Object& rpc, std::shared_ptr<const Memory> memory, std::size_t max_calls)
    : rpc_(rpc),
      node_(rpc.node()),
      memory_(std::move(memory)),
      max_calls_(max_calls),
      connections_(node_) {}

Client::~Client() {
  if (const Call scope(rpc_, "leave", Where::current()); scope.is_abstract()) {
    node_.without_throwing([&] { spec::perform(scope, spec::rpc()); });
  }
  for (int thread = 0; thread < node_.max_threads(); ++thread) {
    for (const std::unique_ptr<Connection>& connection : connections_.of(thread)) {
      if (!connection || connection->free_numbers.size() == connection->calls.size()) continue;
      for (const std::shared_ptr<PendingCall>& call : connection->calls) {
        if (call) call->client = nullptr;
      }
      node_.without_throwing([&] {
        try {
          if (connection->unsent) connection->channel.cancel();
          connection->channel.close();  // or the server keeps replies that nobody will take
        } catch (const PeerError& error) {
          if (error.rank() != connection->channel.peer()) throw;
        }
      });
    }
  }
}

Client::Connection& Client::connection_to(Rank server) {
  const auto& by_rank = connections_.mine();
  const auto index = static_cast<std::size_t>(server);
  return index < by_rank.size() && by_rank[index] ? *by_rank[index] : connect(server);
}

/// A server that closes says so in its own memory and then tells those that have connected. This
/// connects and then looks, so it learns one way or the other.
Client::Connection& Client::connect(Rank server) {
  using Head = Inboxes::Head;
  const Remote<Head> listener = memory_->requests.head_on(server);
  const Word theirs = node_.fetch_add(listener.member(&Head::opened), 1);
  const Word ours = memory_->replies.head().member(&Head::opened).fetch_add(1);
  Channel channel(node_, memory_->replies.inbox(ours));
  channel.connect(memory_->replies.inbox_on(node_.rank(), ours).start(),
                  memory_->requests.inbox_on(server, theirs));
  const bool is_closed = node_.read(listener.member(&Head::is_closed)) != 0;

  auto& by_rank = connections_.mine();
  by_rank.resize(static_cast<std::size_t>(node_.size()));
  return *(by_rank[static_cast<std::size_t>(server)] = std::make_unique<Connection>(
               Connection{.channel = channel, .is_closed = is_closed}));
}

void Client::check(const detail::Request& request) const {
  if (!memory_->requests.is_host(request.server)) refuse_server(rpc_, request.server);
  detail::check_size(rpc_, "request", request.bytes.size(), detail::kMaxMessageBytes);
}

/// It shares no ownership with a Future, which saves two locked instructions.
detail::ReplyBytes Client::call(const detail::Request& request) {
  check(request);
  Connection& to = connection_to(request.server);
  to.channel.prefetch();
  std::shared_ptr<PendingCall>& slot = to.calls[send(to, request, Deadline::max()).value_or(0)];
  PendingCall& call = begin(request.server, slot);
  call.has_future = false;
  receive_until(to, Deadline::max(), [&] { return call.has_ended; });
  if (!call.has_ended) end_closed(call);
  return {call.checked_reply(), call.reply.is_large() ? std::move(slot) : nullptr};
}

std::shared_ptr<PendingCall> Client::post(const Call& scope, const detail::Request& request,
                                          Deadline deadline) {
  check(request);
  if (scope.is_abstract()) {
    const spec::Effect posted = spec::perform(
        scope, spec::rpc(), {scope.arguments()[0], word_for(request.procedure, request.bytes)});
    if (!posted.result) return nullptr;
    // Its Future is its only owner. Sharing takes a locked instruction, which would be a fence.
    std::shared_ptr<PendingCall> call;
    begin(request.server, call).number = *posted.result;
    return call;
  }
  Connection& to = connection_to(request.server);
  const std::optional<std::uint16_t> number = send(to, request, deadline);
  if (!number) return nullptr;
  begin(request.server, to.calls[*number]);
  return to.calls[*number];
}

/// Returns the call's number, or nothing if the deadline came first.
std::optional<std::uint16_t> Client::send(Connection& to, const detail::Request& request,
                                          Deadline deadline) {
  const auto may_send = [&] {
    return !to.unsent && (!to.free_numbers.empty() || to.calls.size() < max_calls_);
  };
  if (!may_send() && !receive_until(to, deadline, may_send)) return std::nullopt;
  if (to.is_closed) throw RpcError(failure_text(rpc_, request.server, kClosed));
  if (to.free_numbers.empty()) {
    to.free_numbers.push_back(static_cast<std::uint16_t>(to.calls.size()));
    to.calls.emplace_back();
  }
  // The number stays on the list until the request is sent. Replies add theirs behind it.
  const std::size_t place = to.free_numbers.size() - 1;
  Outgoing message = {request.procedure, to.free_numbers[place], request.bytes};
  if (!send_pieces(to, message, deadline)) return std::nullopt;
  to.free_numbers[place] = to.free_numbers.back();
  to.free_numbers.pop_back();
  return message.call;
}

/// False if the deadline came before the first piece. If it comes later, the rest is queued.
bool Client::send_pieces(Connection& to, Outgoing& request, Deadline deadline) {
  const std::size_t size = request.rest.size();
  try {
    while (!to.is_closed) {
      to.channel.send(request);
      if (request.is_sent) break;
      if (receive_until(to, deadline, [&] { return to.channel.has_room_for(request); })) continue;
      if (request.rest.size() == size) return false;
      to.unsent = std::make_unique<Queued>(request);
      break;
    }
  } catch (const std::exception&) {
    if (!request.is_sent && request.rest.size() != size) to.channel.cancel();
    throw;
  }
  return true;
}

PendingCall& Client::begin(Rank server, std::shared_ptr<PendingCall>& slot) {
  if (slot.use_count() != 1) slot = std::make_shared<PendingCall>();  // a Future has the last one
  slot->client = this;
  slot->server = server;
  slot->thread = node_.thread_index();
  slot->has_future = true;
  slot->has_ended = false;
  slot->error.clear();
  slot->reply.clear();
  return *slot;
}

void Client::end(PendingCall& call, Outcome outcome) const {
  call.client = nullptr;
  call.has_ended = true;
  if (outcome == Outcome::kReply) return;
  call.error =
      failure_text(rpc_, call.server, detail::Message<std::string>::view(call.reply.bytes()));
}

void Client::end_closed(PendingCall& call) const {
  call.reply.assign(detail::bytes_of(kClosed));
  end(call, Outcome::kError);
}

bool Client::test(const Call& scope, PendingCall& call) {
  // Taking replies is no reason for an `await` to end, so it does not count as a change.
  const bool had_changed = detail::this_thread.changed;
  if (scope.is_abstract()) {
    perform(scope, call);
  } else {
    Connection& from = connection_to(call.server);
    advance(from);
    if (!call.has_ended && from.is_closed) end_closed(call);
    if (!call.has_ended) node_.check_alive({call.server});
  }
  detail::this_thread.changed = had_changed;
  return call.has_ended;
}

bool Client::await_end(const Call& scope, PendingCall& call, Deadline deadline) {
  if (scope.is_abstract()) return perform(scope, call);
  if (!receive_until(connection_to(call.server), deadline, [&] { return call.has_ended; })) {
    return false;
  }
  if (!call.has_ended) end_closed(call);
  return true;
}

bool Client::perform(const Call& scope, PendingCall& call) const {
  const std::optional<Word> answer =
      spec::perform(scope, spec::rpc(), {scope.arguments()[0], call.number}).result;
  if (answer == Word{0}) {
    end_closed(call);
  } else if (answer) {
    const auto [outcome, bytes] = message_for(*answer);
    call.reply.assign(bytes);
    end(call, static_cast<Outcome>(outcome));
  }
  return call.has_ended;
}

/// Takes replies until `done()` or the server has closed. False if the deadline came first.
template <class Predicate>
bool Client::receive_until(Connection& from, Deadline deadline, Predicate done) {
  while (!from.is_closed && !done()) {
    FrameHeader header{};
    const auto has_news = [&] {
      return (header = from.channel.peek()) || from.channel.is_closed() || done() ||
             (from.unsent && from.channel.has_room_for(from.unsent->message));
    };
    if (deadline == Deadline::max()) {
      // No case needs it: the loop would spin instead.
      node_.await_write(has_news, {from.channel.peer()});
    } else {
      // No case reaches it: a wait with a deadline is never left out.
      if (!node_.await_write_until(deadline, has_news, {from.channel.peer()})) return false;
    }
    header ? receive(from, header) : advance(from);
  }
  return true;
}

void Client::receive(Connection& from, FrameHeader header) {
  std::shared_ptr<PendingCall>& call = from.calls[header.call];
  if (from.channel.receive(header, call->reply)) {
    end(*call, static_cast<Outcome>(header.kind));
    if (call->reply.is_large() && call->has_future) call.reset();
    from.free_numbers.push_back(header.call);
  }
  from.channel.return_room();
}

/// Takes the replies that have come, and sends what there is room for.
void Client::advance(Connection& connection) {
  Channel& channel = connection.channel;
  const bool is_closed = channel.is_closed();  // first, since replies come before it
  while (const FrameHeader header = channel.peek()) receive(connection, header);
  connection.is_closed |= is_closed;
  if (!connection.unsent || connection.is_closed) return;
  if (!connection.unsent->message.is_sent) channel.send(connection.unsent->message);
  if (connection.unsent->message.is_sent) connection.unsent.reset();
}

}  // namespace farside::rpc
