#pragma once

// A server's ends of its connections.

#include <bitset>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "objects/messaging/rpc/inboxes.hpp"
#include "objects/messaging/rpc/transport.hpp"

namespace farside::rpc {

class Connections final : public Transport {
 public:
  Connections(Node& node, std::shared_ptr<const Memory> memory);

  [[nodiscard]] bool is_ready() const override;
  void advance(const Dispatch& dispatch) override;
  void answer(CallId call, Outcome outcome, ByteSpan bytes) override;
  void finish_answers() override;
  void discard_answers() override;
  void close() override;

 private:
  struct Connection {
    /// The bytes of the long messages that are under way.
    [[nodiscard]] std::size_t held_bytes() const {
      return queued_bytes + (request.bytes().empty() ? 0 : request.capacity());
    }
    [[nodiscard]] bool can_send() const;
    /// The next frame of a request, unless too many answers wait.
    [[nodiscard]] FrameHeader next_frame() const;
    void discard_answers();
    /// Its caller has failed.
    void drop();

    Channel channel;
    std::uint32_t index;
    Assembly request = {};
    std::list<Queued> answers = {};
    std::size_t queued_bytes = 0;
    std::vector<std::uint8_t> procedures = {};  ///< By the number of a call.
    bool had_short_answer = false;              ///< Its last one was.
    bool is_slow = false;  ///< What it holds has moved too slowly to be waited for.
    bool has_failed = false;
  };

  void accept();
  [[nodiscard]] bool is_ready(const Connection& connection) const;
  bool step(Connection& connection, const Dispatch& dispatch);
  void receive(Connection& from, FrameHeader header, const Dispatch& dispatch);
  void send_queued(Connection& to);

  [[nodiscard]] bool may_start_long(const Connection& from, FrameHeader header) const;
  [[nodiscard]] bool holds(std::size_t bytes, bool counts_slow) const;
  [[nodiscard]] bool must_wait(const Connection& from, FrameHeader header);
  [[nodiscard]] bool holds_for_failed() const;
  void drop_failed();
  template <class Action>
  void unless_failed(Connection& connection, Action action);

  Node& node_;
  std::shared_ptr<const Memory> memory_;
  Local<Word> opened_;
  std::vector<std::unique_ptr<Connection>> connections_;
  bool discards_answers_ = false;

  bool may_hold_ = false;  ///< False only if no connection holds any bytes.
  std::bitset<detail::kMaxProcedures + 1> has_long_answers_;  ///< By procedure.
  /// While calls wait: when to judge the speed of the long messages, and how far they have moved.
  std::optional<Deadline> review_at_;
  Word moved_bytes_ = 0;
};

}  // namespace farside::rpc
