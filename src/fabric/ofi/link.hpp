#pragma once

#include <deque>
#include <memory>
#include <span>

#include "base/words.hpp"
#include "fabric/ofi/pipe.hpp"
#include "fabric/ofi/segments.hpp"
#include "fabric/word_stream.hpp"

namespace farside::fabric::ofi {

/// Speaks the protocol with one peer, for all of this node's threads and in both directions.
/// Requests gather in a draft until somebody sends it. Not thread-safe.
class Link {
 public:
  Link(Rank peer, const Port& port, const Segments& segments)
      : pipe_(peer, port), segments_(segments) {}

  [[nodiscard]] Pipe& pipe() { return pipe_; }
  [[nodiscard]] bool broken() const { return pipe_.broken(); }

  /// Each request needs room, and moves at most `kLargestPayload` bytes.
  [[nodiscard]] bool has_room() const {
    return sent_ - acknowledged_ < kWindow && reply_bytes_due_ < kMostReplyBytes;
  }
  void put(Target to, WordReader& from, std::size_t size);
  /// The pieces of a longer get share a `writer`, which takes their replies in the place of `to`.
  void get(std::byte* to, Target from, std::size_t size, std::shared_ptr<WordWriter> writer);
  void atomic(std::byte* old, Target at, Atomic operation);

  /// The message that holds the latest request.
  [[nodiscard]] Sequence latest() const { return draft_ != nullptr ? sent_ + 1 : sent_; }
  [[nodiscard]] Sequence last_put() const { return last_put_; }
  [[nodiscard]] bool has_confirmed(Sequence message) const { return acknowledged_ >= message; }

  /// Makes sure that the peer will confirm `message`, provided that the draft is sent.
  void ask_to_confirm(Sequence message);
  [[nodiscard]] bool expects_answer() const { return !has_confirmed(last_urgent_); }

  [[nodiscard]] bool has_draft() const { return draft_ != nullptr; }
  void send_draft();

  /// Carries out a message, and answers if it must. A malformed one breaks the link.
  void receive(std::span<const std::byte> message);

  [[nodiscard]] Sequence received() const { return received_; }
  [[nodiscard]] std::uint64_t requests_served() const { return requests_served_; }

 private:
  struct Reply {
    std::span<std::byte> to;
    std::shared_ptr<WordWriter> writer = {};
  };

  void open_draft();
  std::byte* append(Record record, std::size_t payload);
  void expect_reply(Reply reply);
  bool carry_out(const Record& record, const std::byte* payload);
  bool take_reply(std::span<const std::byte> reply);

  Pipe pipe_;
  const Segments& segments_;
  Message* draft_ = nullptr;
  Sequence sent_ = 0;
  Sequence acknowledged_ = 0;
  Sequence last_urgent_ = 0;
  Sequence last_put_ = 0;
  Sequence received_ = 0;
  std::uint64_t requests_served_ = 0;
  std::deque<Reply> replies_due_;
  std::size_t reply_bytes_due_ = 0;
};

}  // namespace farside::fabric::ofi
