#pragma once

// One end of a connection between a calling thread and a server.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "farside/detail/prefetch.hpp"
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

  explicit operator bool() const { return lap != 0; }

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

/// The part of a message for which there was no room, with its own copy of the bytes.
struct Queued {
  explicit Queued(const Outgoing& rest)
      : bytes(rest.rest.begin(), rest.rest.end()), message{rest.kind, rest.call, bytes} {}
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;
  ~Queued() = default;

  std::vector<std::byte> bytes;
  Outgoing message;
};

/// The pieces of a message that have come so far.
class Assembly {
 public:
  [[nodiscard]] ByteSpan bytes() const { return {memory_.get(), size_}; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  /// Room for the next `piece` bytes, of the `rest` that are to come.
  std::span<std::byte> extend(std::size_t piece, std::size_t rest) {
    if (size_ == 0 && capacity_ < rest) {
      memory_ = std::make_unique_for_overwrite<std::byte[]>(rest);  // NOLINT(*-avoid-c-arrays)
      capacity_ = rest;
    }
    return {memory_.get() + std::exchange(size_, size_ + piece), piece};
  }

  void assign(ByteSpan bytes) {
    size_ = 0;
    std::ranges::copy(bytes, extend(bytes.size(), bytes.size()).begin());
  }

  /// True if it is too large to keep for the next message.
  [[nodiscard]] bool is_large() const { return capacity_ > 4096; }
  void clear() {
    size_ = 0;
    if (is_large()) *this = {};
  }

 private:
  std::unique_ptr<std::byte[]> memory_;  // NOLINT(*-avoid-c-arrays): a vector would zero it
  std::size_t capacity_ = 0;
  std::size_t size_ = 0;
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
  [[nodiscard]] std::size_t ring_bytes() const { return ring_bytes_; }
  /// All that has passed through both rings.
  [[nodiscard]] Word bytes_passed() const { return sent_ + received_; }
  [[nodiscard]] Rank peer() const { return peer_ring_.rank(); }

  /// Starts to fetch the cache line of the next frame to be sent, on shm.
  void prefetch() const {
    detail::prefetch_for_signal(node_, Remote<Word>::unpack(header_at(sent_).pack()));
  }
  [[nodiscard]] bool has_room_for(const Outgoing& message) const;
  /// Sends the pieces that there is room for. After an exception it may be called again.
  void send(Outgoing& message);
  /// Ends a message of which only some pieces were sent. There is always room for that.
  void cancel();

  /// The header of the next frame. Its lap is 0 if that has not come.
  [[nodiscard, gnu::always_inline]] FrameHeader peek() const {
    const auto header = Local<FrameHeader>(ring_ + offset_of(received_)).load();
    return header.lap == lap_of(received_) ? header : FrameHeader{};
  }
  /// Appends the piece that `peek` found. True if it was the message's last.
  bool receive(FrameHeader header, Assembly& message);
  /// Call it after `receive`. Now and then it tells the peer how much room is free again.
  void return_room() {
    if (received_ - returned_ < ring_bytes_ / kShares) return;
    node_.put(peer_head_.member(&InboxHead::consumed), received_);
    returned_ = received_;
  }

  void close() { node_.put(peer_head_.member(&InboxHead::is_closed), 1); }
  [[nodiscard]] bool is_closed() const { return head_.member(&InboxHead::is_closed).load() != 0; }

 private:
  /// A frame takes at most this share of a ring, and room is returned by the same share. So a
  /// sender can go on whenever the receiver has read everything.
  static constexpr std::size_t kShares = 4;

  [[nodiscard]] std::size_t offset_of(Word position) const { return position & (ring_bytes_ - 1); }
  [[nodiscard]] std::uint8_t lap_of(Word position) const {
    return (position & ring_bytes_) == 0 ? 1 : 2;
  }
  [[nodiscard]] std::size_t piece_bytes(Word position, std::size_t rest) const;
  void aim_at(RemoteSpan<std::byte> peer_inbox);
  [[nodiscard]] Remote<FrameHeader> header_at(Word position) const {
    return Remote<FrameHeader>::unpack(peer_ring_.pack() + offset_of(position));
  }
  void send_frame(const Outgoing& message, std::size_t piece);

  Node& node_;
  std::size_t ring_bytes_;
  Local<InboxHead> head_;
  detail::Place ring_;
  Remote<InboxHead> peer_head_;
  Remote<std::byte> peer_ring_;

  // Positions count all the bytes that have passed through a ring.
  Word sent_ = 0;
  Word stale_until_ = 0;  ///< Before this, a line of the peer's ring may start with old data.
  Word received_ = 0;
  Word returned_ = 0;
};

}  // namespace farside::rpc
