#pragma once

// One end of a connection between a calling thread and a server.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "farside/node.hpp"
#include "farside/objects/detail/rpc_message.hpp"

namespace farside::rpc {

using detail::ByteSpan;

/// The start of an inbox, which only the peer writes. The ring of frames follows.
struct alignas(128) InboxHead {
  Remote<std::byte> peer_inbox;  ///< A client tells its server this.
  Word consumed;                 ///< The bytes of its own ring that the peer has read.
  Word is_closed;                ///< The peer takes no more messages.
};

/// The first word of a frame, which carries the next piece of a message.
struct FrameHeader {
  /// Says that the rest of a message will not come.
  static constexpr std::uint8_t kCancel = 0xff;

  Word lap : 8;    ///< 1 and 2 in turn, for each pass over the ring.
  Word kind : 8;   ///< The procedure of a request, or the outcome of an answer.
  Word call : 16;  ///< Tells the connection's unanswered calls apart.
  Word rest : 32;  ///< The bytes of the message from this piece on.
};

/// What remains to be sent of a message.
struct Outgoing {
  std::uint8_t kind = 0;
  std::uint16_t call = 0;
  ByteSpan rest = {};
  bool is_sent = false;
};

/// Carries messages of any size both ways, in order. Each end has an inbox, into which the other
/// puts frames. One thread uses it at a time, and nothing waits.
class Channel {
 public:
  static constexpr std::size_t inbox_bytes(std::size_t ring_bytes) {
    return sizeof(InboxHead) + ring_bytes;
  }

  Channel(Node& node, LocalSpan<std::byte> inbox);

  /// For the client: tells the server's end where this one is.
  void connect(Remote<std::byte> own_inbox, RemoteSpan<std::byte> peer_inbox);
  /// For the server: false if the client has not connected yet.
  bool accept();
  [[nodiscard]] Rank peer() const { return peer_ring_.rank(); }

  [[nodiscard]] bool has_room_for(const Outgoing& message) const;
  /// Sends the pieces that there is room for. After an exception it may be called again.
  void send(Outgoing& message);
  /// Ends a message of which only some pieces were sent. There is always room for that.
  void cancel();

  [[nodiscard]] std::optional<FrameHeader> peek() const {
    const auto header = ring_[offset_of(received_) / sizeof(Word)].load();
    return header.lap == lap_of(received_) ? std::optional(header) : std::nullopt;
  }
  /// Appends the piece that `peek` found. True if it was the message's last.
  bool receive(FrameHeader header, std::vector<std::byte>& message);
  /// Call it after `receive`. Now and then it tells the peer how much room is free again.
  void return_room();

  void close() { node_.put(peer_head_.member(&InboxHead::is_closed), 1); }
  [[nodiscard]] bool is_closed() const { return head_.member(&InboxHead::is_closed).load() != 0; }

 private:
  [[nodiscard]] std::size_t offset_of(Word position) const { return position & (ring_bytes_ - 1); }
  [[nodiscard]] std::uint8_t lap_of(Word position) const {
    return (position & ring_bytes_) == 0 ? 1 : 2;
  }
  [[nodiscard]] std::size_t piece_bytes(Word position, std::size_t rest) const;
  void aim_at(RemoteSpan<std::byte> peer_inbox);
  void send_frame(const Outgoing& message, std::size_t piece);

  Node& node_;
  std::size_t ring_bytes_;
  Local<InboxHead> head_;
  LocalSpan<FrameHeader> ring_;
  Remote<InboxHead> peer_head_;
  RemoteSpan<std::byte> peer_ring_;

  // Positions count all the bytes that have passed through a ring.
  Word sent_ = 0;
  Word stale_until_ = 0;  ///< Before this, a line of the peer's ring may start with old data.
  Word received_ = 0;
  Word returned_ = 0;
};

}  // namespace farside::rpc
