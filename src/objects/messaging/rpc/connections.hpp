#pragma once

// A server's ends of its connections.

#include <list>
#include <memory>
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
  /// The part of an answer for which the connection had no room.
  struct QueuedAnswer {
    std::vector<std::byte> bytes;
    Outgoing message;
  };

  struct Connection {
    /// The bytes of the long messages that are under way.
    [[nodiscard]] std::size_t held_bytes() const;
    [[nodiscard]] bool is_moving() const { return !is_stalled && held_bytes() != 0; }
    [[nodiscard]] bool is_ready() const;
    /// Its caller has failed.
    void drop();

    Channel channel;
    std::uint32_t index;
    Assembly request = {};
    std::list<QueuedAnswer> answers = {};
    bool is_stalled = false;  ///< Its caller has not moved a long message on for a while.
    bool has_failed = false;
  };

  void accept();
  void step(Connection& connection, const Dispatch& dispatch);
  void receive(Connection& from, FrameHeader header, const Dispatch& dispatch);
  void send_queued(Connection& to);
  [[nodiscard]] bool holds_too_much();
  void make_room(const Dispatch& dispatch);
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
};

}  // namespace farside::rpc
