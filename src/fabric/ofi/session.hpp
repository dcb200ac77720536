#pragma once

// Making requests of one peer, and carrying out that peer's requests on this node's memory.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "base/sleepers.hpp"
#include "base/system.hpp"
#include "base/words.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/ofi/connection.hpp"
#include "fabric/word_stream.hpp"

namespace farside::fabric::ofi {

/// The memory that peers may reach. It stays mapped for as long as the table lives.
class SegmentTable {
 public:
  /// Returns the new segment's number.
  std::uint16_t add(std::size_t size) {
    mappings_.emplace_back(size);
    return static_cast<std::uint16_t>(mappings_.size() - 1);
  }

  /// Null unless the whole range lies in that segment.
  [[nodiscard]] std::byte* find(std::size_t segment, std::uint64_t offset, std::size_t size) const {
    if (segment >= mappings_.size()) return nullptr;
    const base::Mapping& mapping = mappings_[segment];
    const bool inside = offset <= mapping.size() && size <= mapping.size() - offset;
    return inside ? mapping.data() + offset : nullptr;
  }

  /// The threads that a write to a segment wakes.
  [[nodiscard]] detail::Sleepers& sleepers() const { return *sleepers_; }
  void set_sleepers(detail::Sleepers& sleepers) { sleepers_ = &sleepers; }

 private:
  std::deque<base::Mapping> mappings_;
  detail::Sleepers* sleepers_ = &base::no_sleepers();
};

/// Speaks the protocol with one peer, for all of this node's threads and in both directions.
/// Requests gather in an open message until somebody sends it. Not thread-safe.
class Session {
 public:
  Session(Rank peer, base::Poller& poller, const SegmentTable& segments)
      : connection_(peer, poller), segments_(segments) {}

  [[nodiscard]] Connection& connection() { return connection_; }
  [[nodiscard]] bool broken() const { return connection_.broken(); }

  /// Each request needs room, and moves at most `kLargestPayload` bytes.
  [[nodiscard]] bool has_room() const {
    return sent_ - acknowledged_ < kMostUnacknowledged && reply_bytes_due_ < kMostReplyBytes;
  }
  void put(Target to, WordReader& from, std::size_t size);
  /// The pieces of a longer get share a `writer`, which then receives their replies instead of
  /// `to`.
  void get(std::byte* to, Target from, std::size_t size, std::shared_ptr<WordWriter> writer);
  void atomic(std::byte* old, Target at, Atomic operation);

  /// The message that holds the latest request.
  [[nodiscard]] Sequence latest() const { return open_ != nullptr ? sent_ + 1 : sent_; }
  [[nodiscard]] Sequence last_put() const { return last_put_; }
  [[nodiscard]] bool is_acknowledged(Sequence message) const { return acknowledged_ >= message; }

  /// Makes sure that the peer will acknowledge `message`, provided that the open message is sent.
  void request_ack(Sequence message);
  [[nodiscard]] bool expects_answer() const { return !is_acknowledged(last_ack_request_); }

  [[nodiscard]] bool has_open_message() const { return open_ != nullptr; }
  void send_open_message();

  /// Carries out a message, and answers if it must. A malformed one breaks the session.
  void receive(std::span<const std::byte> message);

  [[nodiscard]] Sequence received() const { return received_; }
  [[nodiscard]] std::uint64_t requests_served() const { return requests_served_; }

 private:
  struct Reply {
    std::span<std::byte> to;
    std::shared_ptr<WordWriter> writer = {};
  };

  void open_message();
  std::byte* append(Record record, std::size_t payload);
  void expect_reply(Reply reply);
  bool carry_out(const Record& record, const std::byte* payload);
  bool take_reply(std::span<const std::byte> reply);

  Connection connection_;
  const SegmentTable& segments_;
  Message* open_ = nullptr;
  Sequence sent_ = 0;
  Sequence acknowledged_ = 0;
  Sequence last_ack_request_ = 0;
  Sequence last_put_ = 0;
  Sequence received_ = 0;
  std::uint64_t requests_served_ = 0;
  std::deque<Reply> replies_due_;
  std::size_t reply_bytes_due_ = 0;
};

}  // namespace farside::fabric::ofi
