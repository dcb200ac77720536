#include "chain/serve/wire.hpp"

#include <algorithm>

#include "farside/objects/detail/arguments.hpp"

namespace farside::chain {
namespace {

constexpr std::size_t kCauseBytes = 256;  // a reply's slot has room for the text of an error
constexpr std::size_t kLongReply = 8192;

/// No two threads' slots share a cache line.
constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

Wire::Wire(const Object& service, const ServiceOptions& options, Where where)
    : node_(service.node()),
      server_(detail::checked_participant(service, "server", options.server)),
      participants_(service.participants()),
      threads_(static_cast<std::size_t>(node_.max_threads())),
      first_connection_(service.index_of(node_.rank()) * threads_),
      depth_(options.depth),
      marker_stride_(whole_lines(depth_ * sizeof(Marker)) / sizeof(Marker)),
      call_room_(whole_lines(std::max(options.max_call_bytes, sizeof(Word)))),
      reply_room_(whole_lines(std::max(options.max_reply_bytes, kCauseBytes))),
      connect_request_(service, "connect", 1, {.hosts = {server_}}, where),
      call_markers_(service, "call_markers", participants_.size() * threads_ * marker_stride_,
                    {.hosts = {server_}}, where),
      calls_(service, "calls", participants_.size() * threads_ * depth_ * call_room_,
             {.hosts = {server_}}, where),
      reply_markers_(service, "reply_markers", threads_ * marker_stride_, {}, where),
      replies_(service, "replies", threads_ * depth_ * reply_room_, {}, where) {}

void Wire::send_call(std::uint64_t number, std::span<const std::byte> call) {
  const std::size_t me = first_connection_ + thread();
  const Batch batch(node_);
  if (!call.empty()) {
    node_.put(calls_.span_on(server_).subspan(slot(me, number) * call_room_, call_room_), call);
  }
  node_.put(call_markers_.on(server_, marker(me, number)),
            {.sequence = sequence_of(number), .size = call.size() & 0xfff'ffff, .failure = 0});
  if (number == 0) node_.put(connect_request_.on(server_), me + 1);
}

void Wire::await_answer(std::uint64_t number) {
  const Local<Marker> answer = reply_markers_.local(marker(thread(), number));
  node_.await_write([&] { return answer.load().sequence == sequence_of(number); }, {server_});
}

std::optional<CallError::Kind> Wire::read_answer(std::uint64_t number, Reply& reply) const {
  const Marker answer = reply_markers_.local(marker(thread(), number)).load();
  reply.resize(answer.size);
  replies_.local_span().subspan(slot(thread(), number) * reply_room_, reply_room_).load(reply);
  if (answer.failure == 0) return std::nullopt;
  return static_cast<CallError::Kind>(answer.failure - 1);
}

std::vector<Wire::Connection> Wire::accept() {
  last_request_ = connect_request_.local().load();  // first, or a request during the scan is missed
  is_open_.resize(participants_.size() * threads_);
  std::vector<Connection> opened;
  for (std::size_t index = 0; index < is_open_.size(); ++index) {
    if (is_open_[index] || call_marker(index, 0).sequence == 0) continue;
    is_open_[index] = true;
    opened.push_back({.index = index, .rank = participants_[index / threads_]});
  }
  return opened;
}

void Wire::read_call(const Connection& from, std::vector<std::byte>& call) const {
  call.resize(std::min<std::size_t>(call_marker(from.index, from.answered).size, call_room_));
  calls_.local_span().subspan(slot(from.index, from.answered) * call_room_, call_room_).load(call);
}

void Wire::send_answer(Connection& to, std::span<const std::byte> reply,
                       std::optional<CallError::Kind> failure) {
  const std::size_t caller = to.index % threads_;
  const std::uint64_t number = to.answered++;
  const std::size_t size = std::min(reply.size(), reply_room_);
  const Batch batch(node_);
  if (size != 0) {
    put_reply(replies_.span_on(to.rank).subspan(slot(caller, number) * reply_room_, size),
              reply.first(size), slot(to.index, number));
  }
  node_.put(reply_markers_.on(to.rank, marker(caller, number)),
            {.sequence = sequence_of(number),
             .size = size & 0xfff'ffff,
             .failure = (failure ? static_cast<Word>(*failure) + 1 : 0) & 0xf});
}

// A put of a value passes through the thread's staging memory, and waits for the peer when that is
// full. So a long reply goes from memory of its own.
void Wire::put_reply(RemoteSpan<std::byte> to, std::span<const std::byte> reply,
                     std::size_t slot_index) {
  if (reply.size() < kLongReply) {
    node_.put(to, reply);
    return;
  }
  SendBuffer& from = send_buffers_.try_emplace(slot_index, node_, reply_room_).first->second;
  node_.wait(from.sending);  // frees the source; the caller has had that reply already
  from.bytes.local_span().store(reply);
  from.sending = node_.put(to, from.bytes.local_span().subspan(0, reply.size()));
}

}  // namespace farside::chain
