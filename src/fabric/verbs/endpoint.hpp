#pragma once

#include <atomic>
#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/fabric.hpp"
#include "fabric/verbs/connection.hpp"
#include "fabric/verbs/device.hpp"
#include "fabric/verbs/memory.hpp"

namespace farside::fabric::verbs {

/// One thread's connections, made on first use. endpoint.cpp turns operations into requests, with a
/// ticket each, and endpoint_progress.cpp does the connecting and the waiting.
class VerbsEndpoint final : public Endpoint {
 public:
  VerbsEndpoint(Device& device, Control& control, ReplyOrder reply_order);

  Ticket put_value(Target to, const void* from, std::size_t size) override;
  Ticket put_word(Target to, Word value) override;
  Ticket put(Target to, Place from, std::size_t size) override;
  Ticket get(Place to, Target from, std::size_t size) override;
  Ticket atomic(Place old, Target at, Atomic operation) override;
  WordQueue* word_queue(Rank peer) override { return find(peer); }
  void read(void* to, Target from, std::size_t size) override;
  Word atomic_now(Target at, Atomic operation) override;
  bool test(Ticket ticket, PeerMask peers) override;
  bool drained(Ticket ticket) override { return progress(ticket, kAllPeers); }
  void remote_fence(Rank peer) override;
  void write_off(Rank peer) override;
  Ticket flush(Rank peer) override;
  Ticket flush_all() override;
  void set_batching(bool batching) override;
  void send_held() override;
  [[nodiscard]] bool quiet() const override { return quiet_.load(std::memory_order_acquire); }
  [[nodiscard]] Counters counters(Rank peer) const override;

 private:
  /// A connection, and what the endpoint knows about it.
  struct TrackedConnection : Connection {
    using Connection::Connection;

    bool listed = false;  ///< It is in `busy_`.
    /// The latest ticket when its failure was first reported. Later tickets lost nothing here.
    Ticket reported_at = std::numeric_limits<Ticket>::max();
    unsigned empty_polls = 0;
    Deadline next_event_check;
  };

  [[nodiscard]] TrackedConnection* find(Rank peer) const {
    return by_rank_[static_cast<std::size_t>(peer)].load(std::memory_order_acquire);
  }

  template <class Fill>
  Ticket put_staged(TrackedConnection& connection, Target to, std::size_t size, Fill fill);
  template <class Drain>
  void read_staged(TrackedConnection& connection, Target from, std::size_t size, Drain drain);
  Place stage(Target far, std::size_t size);
  void post_flush(TrackedConnection& connection);
  void add_flush(TrackedConnection& connection);

  /// The connection to `peer`, which is made on first use. Throws if it is broken.
  TrackedConnection& connection_to(Rank peer);
  TrackedConnection& connect(Rank peer);
  /// As `connection_to`, but first adds any flush or fence that the next put or get needs to keep
  /// the memory model's order.
  TrackedConnection& ordered_connection_to(Rank peer);
  /// The same for a put, which must also stay behind the puts before a remote fence.
  TrackedConnection& connection_for_put(Rank peer);

  /// Call these before and after adding a request. The first waits for room and returns a ticket.
  Ticket begin_request(TrackedConnection& connection);
  void end_request(TrackedConnection& connection);

  /// As `test`, but a broken connection counts as done.
  bool progress(Ticket ticket, PeerMask peers);
  void wait(Ticket ticket, Rank peer);
  void wait_for_room(TrackedConnection& connection, bool (Connection::*has_room)() const);
  void send(TrackedConnection& connection);
  void poll(TrackedConnection& connection);
  void retire_idle();
  void give_up_on(const TrackedConnection& connection);
  [[noreturn]] void report(TrackedConnection& connection);

  Device& device_;
  Control& control_;
  ReplyOrder reply_order_;
  Ticket ticket_;  ///< The last one given out.
  bool batching_ = false;

  // These two are made with the first connection.
  std::unique_ptr<Staging> staging_;
  std::optional<ThreadDomain> domain_;
  std::vector<std::unique_ptr<TrackedConnection>> connections_;
  std::vector<std::atomic<TrackedConnection*>> by_rank_;
  std::vector<TrackedConnection*> busy_;  ///< Includes every connection that is not idle.
  std::vector<TrackedConnection*> broken_;
  std::atomic<bool> quiet_ = true;
};

}  // namespace farside::fabric::verbs
