// A frame starts a cache line and never wraps, so a short message and its header cross between two
// cores as one line. The sender puts the piece and then the header, and the receiver polls the word
// at which the next frame must start. That word holds a header of the lap before, or zero: if a
// piece may have covered it, the sender clears it along with the frame before.

#include "objects/messaging/rpc/channel.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace farside::rpc {
namespace {

constexpr std::size_t kLineBytes = 64;

/// What a sender leaves free: room for a cancellation, and for the word after that.
constexpr std::size_t kSpareBytes = 2 * kLineBytes;

constexpr std::size_t frame_bytes(std::size_t piece) {
  return (sizeof(FrameHeader) + piece + kLineBytes - 1) / kLineBytes * kLineBytes;
}

}  // namespace

Channel::Channel(Node& node, LocalSpan<std::byte> inbox)
    : node_(node),
      ring_bytes_(inbox.size() - sizeof(InboxHead)),
      head_(inbox.subspan(0, sizeof(InboxHead)).as<InboxHead>()[0]),
      ring_(inbox.subspan(sizeof(InboxHead), ring_bytes_).place()) {}

void Channel::aim_at(RemoteSpan<std::byte> peer_inbox) {
  peer_head_ = peer_inbox.subspan(0, sizeof(InboxHead)).as<InboxHead>()[0];
  peer_ring_ = peer_inbox[sizeof(InboxHead)];
}

void Channel::connect(Remote<std::byte> own_inbox, RemoteSpan<std::byte> peer_inbox) {
  aim_at(peer_inbox);
  node_.put(peer_head_.member(&InboxHead::peer_inbox), own_inbox);
}

bool Channel::accept() {
  if (peer_head_) return true;
  const Remote<std::byte> peer_inbox = head_.member(&InboxHead::peer_inbox).load();
  if (peer_inbox) aim_at(RemoteSpan(peer_inbox, inbox_bytes(ring_bytes_)));
  return static_cast<bool>(peer_inbox);
}

/// Both ends compute this alike, so a header need not say it.
std::size_t Channel::piece_bytes(Word position, std::size_t rest) const {
  const std::size_t longest = std::min(ring_bytes_ / kShares, ring_bytes_ - offset_of(position));
  return std::min(rest, longest - sizeof(FrameHeader));
}

bool Channel::has_room_for(const Outgoing& message) const {
  const Word end = sent_ + frame_bytes(piece_bytes(sent_, message.rest.size())) + kSpareBytes;
  return end - head_.member(&InboxHead::consumed).load() <= ring_bytes_;
}

[[gnu::flatten]] void Channel::send(Outgoing& message) {
  while (!message.is_sent && has_room_for(message)) {
    const std::size_t piece = piece_bytes(sent_, message.rest.size());
    send_frame(message, piece);
    message.rest = message.rest.subspan(piece);
    message.is_sent = message.rest.empty();
  }
  // This throws any error that the end of a Batch has kept for the next call.
  if (!detail::is_direct(&node_)) std::ignore = node_.test({});
}

void Channel::cancel() { send_frame({.kind = FrameHeader::kCancel}, 0); }

void Channel::send_frame(const Outgoing& message, std::size_t piece) {
  // On a network, a Batch makes one packet of these puts.
  std::optional<Batch> batch;
  if (!detail::is_direct(&node_)) batch.emplace(node_);
  const Word next = sent_ + frame_bytes(piece);
  if (piece != 0) {
    const auto start = Remote<std::byte>::unpack(header_at(sent_).pack() + sizeof(FrameHeader));
    node_.put(RemoteSpan(start, piece), message.rest.first(piece));
  }
  if (next < stale_until_ && next > ring_bytes_) node_.put(header_at(next), FrameHeader{});
  node_.put(header_at(sent_), {.lap = lap_of(sent_),
                               .kind = message.kind,
                               .call = message.call,
                               .rest = static_cast<std::uint32_t>(message.rest.size())});
  if (next - sent_ > kLineBytes) stale_until_ = next + ring_bytes_;
  sent_ = next;
}

bool Channel::receive(FrameHeader header, Assembly& message) {
  const std::size_t piece = piece_bytes(received_, header.rest);
  LocalSpan<std::byte>(ring_ + offset_of(received_) + sizeof header, piece)
      .load(message.extend(piece, header.rest));
  received_ += frame_bytes(piece);
  return piece == header.rest;
}

}  // namespace farside::rpc
