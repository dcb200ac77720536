// A sending thread takes one of its node's call slots, puts a piece of the request and then the
// piece's header into that slot's mailbox on the host, and awaits a reply. Only threads of one node
// share a slot, and they die together. Mailboxes are handed out in order of first use, so the
// daemon polls none that has never been used.

#include "objects/stores/range/rpc_channel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "farside/error.hpp"
#include "farside/expect.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/region.hpp"

namespace farside::range {
namespace {

/// Announces the piece in a mailbox. One word, so it never tears.
struct PieceHeader {
  Word sequence : 16;  ///< Differs from the slot's previous one.
  Word sender : 16;
  Word slot : 7;
  Word is_last : 1;
  Word size : 24;
};

/// Says that a piece was taken and, after the last one, what the handler answered.
struct alignas(Word) Reply {
  std::uint32_t sequence;
  RpcChannel::Answer answer;
};

/// What the threads of a sender share about a slot.
struct alignas(64) CallSlot {
  Reply reply;
  Word is_taken;
  Word mailbox;  ///< Its number plus 1; 0 until the slot is first used.
};

/// What the daemon knows about a mailbox.
struct MailboxState {
  Word sequence = 0;
  Rank sender = 0;
  bool is_dropped = false;  ///< The sender died in the middle of a request.
  std::vector<std::byte> request;
};

std::string channel_kind(const RpcOptions& options) {
  return fmt::format("RpcChannel(host={}, max_request_bytes={}, piece_bytes={}, call_slots={})",
                     options.host, options.max_request_bytes, options.piece_bytes,
                     options.call_slots);
}

}  // namespace

/// The channel's memory and protocol, which the daemon keeps alive after the channel's end.
class RpcChannel::Impl {
 public:
  Impl(const Object& channel, const RpcOptions& options, Where where)
      : node_(channel.node()),
        host_(detail::checked_participant(channel, "host", options.host)),
        max_request_bytes_(options.max_request_bytes),
        piece_bytes_(options.piece_bytes),
        slots_(channel, "call_slots", options.call_slots, {}, where),
        opened_(channel, "opened", 1, {.hosts = {host_}}, where),
        headers_(channel, "headers", channel.participants().size() * options.call_slots,
                 {.hosts = {host_}}, where),
        pieces_(channel, "pieces", headers_.size() * piece_bytes_, {.hosts = {host_}}, where) {}

  [[nodiscard]] std::size_t max_request_bytes() const { return max_request_bytes_; }

  Answer send(std::span<const std::byte> request) {
    const std::size_t slot = take_slot();
    const Local<Word> is_taken = slots_.local(slot).member(&CallSlot::is_taken);
    try {
      const Answer answer = send_pieces(slot, request);
      is_taken.store(0);
      return answer;
    } catch (const Error&) {
      is_taken.store(0);
      throw;
    }
  }

  void serve(Daemon& daemon, const Handler& handler) {
    std::vector<MailboxState> states;
    std::size_t next = 0;  // the search starts behind the mailbox served last, so none starves
    std::size_t found = 0;
    PieceHeader header{};
    const auto one_is_new = [&] {
      const std::size_t opened = opened_.local().load();
      for (std::size_t step = 0; step < opened; ++step) {
        found = next + step < opened ? next + step : next + step - opened;
        header = headers_.local(found).load();
        if (header.sequence != (found < states.size() ? states[found].sequence : 0)) return true;
      }
      return false;
    };
    while (daemon.await_write(one_is_new)) {
      if (states.size() <= found) states.resize(found + 1);
      send_reply(header, take_piece(found, header, states[found], handler));
      next = found + 1;
      if (header.is_last) drop_requests_of_the_dead(states);
    }
  }

 private:
  std::size_t take_slot() {
    std::size_t slot = 0;
    const auto take_one = [&] {
      for (slot = 0; slot < slots_.size(); ++slot) {
        if (slots_.local(slot).member(&CallSlot::is_taken).compare_swap(0, 1) == 0) return true;
      }
      return false;
    };
    node_.await_write(take_one, {host_});  // or two threads use one mailbox at once
    return slot;
  }

  std::size_t mailbox_of(std::size_t slot) {
    const Local<Word> known = slots_.local(slot).member(&CallSlot::mailbox);
    if (known.load() == 0) known.store(node_.fetch_add(opened_.on(host_), 1) + 1);
    return known.load() - 1;
  }

  Answer send_pieces(std::size_t slot, std::span<const std::byte> rest) {
    const std::size_t mailbox = mailbox_of(slot);
    const Local<Reply> latest = slots_.local(slot).member(&CallSlot::reply);
    Reply reply = latest.load();
    do {
      const std::span<const std::byte> piece = rest.first(std::min(rest.size(), piece_bytes_));
      rest = rest.subspan(piece.size());
      const PieceHeader header = {.sequence = static_cast<std::uint16_t>(reply.sequence + 1),
                                  .sender = static_cast<std::uint16_t>(node_.rank()),
                                  .slot = slot & 0x7f,
                                  .is_last = rest.empty(),
                                  .size = piece.size() & 0xff'ffff};
      {
        const Batch batch(node_);
        node_.put(pieces_.span_on(host_).subspan(mailbox * piece_bytes_, piece.size()), piece);
        node_.put(headers_.on(host_, mailbox), header);
      }
      // Or the next piece lands on one that the daemon has not taken.
      node_.await_write([&] { return (reply = latest.load()).sequence == header.sequence; },
                        {host_});
    } while (!rest.empty());
    return reply.answer;
  }

  Answer take_piece(std::size_t mailbox, PieceHeader header, MailboxState& state,
                    const Handler& handler) {
    std::vector<std::byte>& request = state.request;
    expect(header.sequence != state.sequence, "each piece is taken once");
    state.sequence = header.sequence;
    state.sender = static_cast<Rank>(header.sender);
    if (state.is_dropped) return 0;
    request.resize(request.size() + header.size);
    pieces_.local_span()
        .subspan(mailbox * piece_bytes_, piece_bytes_)
        .load(std::span(request).last(header.size));
    if (!header.is_last) return 0;
    const Answer answer = handler(request);
    request.clear();
    if (request.capacity() > piece_bytes_) request.shrink_to_fit();
    return answer;
  }

  /// Frees the pieces of requests that will never be whole.
  void drop_requests_of_the_dead(std::vector<MailboxState>& states) const {
    for (MailboxState& state : states) {
      if (state.request.empty()) continue;
      state.is_dropped = std::ranges::binary_search(node_.failed_ranks(), state.sender);
      if (state.is_dropped) state.request = std::vector<std::byte>();
    }
  }

  void send_reply(PieceHeader header, Answer answer) {
    const auto sender = static_cast<Rank>(header.sender);
    try {
      node_.put(slots_.on(sender, header.slot).member(&CallSlot::reply),
                {static_cast<std::uint32_t>(header.sequence), answer});
    } catch (const PeerError& error) {
      if (error.rank() != sender) throw;  // a dead sender needs none
    }
  }

  Node& node_;
  Rank host_;
  std::size_t max_request_bytes_;
  std::size_t piece_bytes_;
  Region<CallSlot> slots_;
  Region<Word> opened_;  ///< The mailboxes handed out so far.
  Region<PieceHeader> headers_;
  Region<std::byte> pieces_;
};

RpcChannel::RpcChannel(Node& node, std::string_view name, const RpcOptions& options,
                       Handler handler, Where where)
    : object_(node, name, channel_kind(options), options.participants, where),
      impl_(std::make_shared<Impl>(object_, options, where)) {
  if (node.rank() != options.host) return;
  auto serve = [impl = impl_, handler = std::move(handler)](Daemon& daemon) {
    impl->serve(daemon, handler);
  };
  node.spawn_daemon(object_, std::move(serve), where);
}

RpcChannel::Answer RpcChannel::send(std::span<const std::byte> request, Where where) {
  const Call call(object_, "send", where, {request.size()});
  detail::check_size(object_, "request", request.size(), impl_->max_request_bytes());
  return call.returns(impl_->send(request));
}

}  // namespace farside::range
