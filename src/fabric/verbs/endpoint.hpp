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
#include "fabric/verbs/probe.hpp"
#include "fabric/verbs/staging.hpp"

namespace farside::fabric::verbs {

/// One thread's connections, made on first use. endpoint.cpp turns operations into requests, with
/// a ticket each, and progress.cpp does the connecting and the waiting.
class VerbsEndpoint final : public Endpoint {
 public:
  VerbsEndpoint(Device& device, Control& control, ReplyOrder reply_order);

  Ticket put_value(Target to, const void* from, std::size_t size) override;
  Ticket put_word(Target to, Word value) override;
  Ticket put(Target to, Place from, std::size_t size) override;
  Ticket get(Place to, Target from, std::size_t size) override;
  Ticket atomic(Place old, Target at, Atomic operation) override;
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
  struct Link : Connection {
    using Connection::Connection;

    bool listed = false;  ///< It is in `busy_`.
    /// Work that is newer than the first report of a failure has nothing on this link.
    Ticket reported_at = std::numeric_limits<Ticket>::max();
    unsigned empty_polls = 0;
    Deadline next_event_check;
  };

  [[nodiscard]] Link* find(Rank peer) const {
    return by_rank_[static_cast<std::size_t>(peer)].load(std::memory_order_acquire);
  }

  Ticket put_word_slowly(Target to, Word value);
  template <class Fill>
  Ticket put_staged(Link& link, Target to, std::size_t size, Fill fill);
  template <class Drain>
  void read_staged(Link& link, Target from, std::size_t size, Drain drain);
  Place stage(Target far, std::size_t size);
  void add_flush(Link& link);

  /// The link to `peer`, connected. Throws if it is broken.
  Link& reach(Rank peer);
  Link& connect(Rank peer);
  /// The same for a put or a get, which then passes nothing that the model forbids it to pass.
  Link& reach_in_order(Rank peer);

  /// These two bracket the adding of a request. The first waits for room and gives the ticket.
  Ticket begin_request(Link& link);
  void end_request(Link& link);

  /// As `test`, but a broken link counts as done.
  bool progress(Ticket ticket, PeerMask peers);
  void wait(Ticket ticket, Rank peer);
  void wait_for_room(Link& link, bool (Connection::*has_room)() const);
  void send(Link& link);
  void poll(Link& link);
  void retire_idle_links();
  void give_up_on(const Link& link);
  [[noreturn]] void report(Link& link);

  Device& device_;
  Control& control_;
  ReplyOrder reply_order_;
  Ticket ticket_;  ///< The last one given out.
  bool batching_ = false;

  // These two are made with the first link.
  std::unique_ptr<Staging> staging_;
  std::optional<ThreadDomain> domain_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::atomic<Link*>> by_rank_;
  std::vector<Link*> busy_;  ///< Includes every link that is not idle.
  std::vector<Link*> broken_;
  std::atomic<bool> quiet_ = true;
};

}  // namespace farside::fabric::verbs
