#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/ofi/progress.hpp"

namespace farside::fabric::ofi {

/// One thread's share of the node's links. Unlike a NIC's endpoint, it takes a lock for each call.
///
/// A put is copied when it is posted, and so is done at once. A get, an atomic or a flush is done
/// when the peer has confirmed its message. Operations on this node's own memory are done by the
/// calling thread, and their `Target::address` is a pointer.
class OfiEndpoint final : public Endpoint {
 public:
  OfiEndpoint(Engine& engine, Progress& progress, Control& control);
  OfiEndpoint(const OfiEndpoint&) = delete;
  OfiEndpoint& operator=(const OfiEndpoint&) = delete;
  ~OfiEndpoint() override;

  Ticket put_value(Target to, const void* from, std::size_t size) override;
  Ticket put_word(Target to, Word value) override { return put_value(to, &value, sizeof value); }
  Ticket put(Target to, Place from, std::size_t size) override {
    return put_value(to, from.address, size);
  }
  Ticket get(Place to, Target from, std::size_t size) override;
  Ticket atomic(Place old, Target at, Atomic operation) override;
  void read(void* to, Target from, std::size_t size) override;
  Word atomic_now(Target at, Atomic operation) override;
  void remote_fence(Rank peer) override;
  Ticket flush(Rank peer) override;
  Ticket flush_all() override;
  void set_batching(bool batching) override;
  void send_held() override;

  bool test(Ticket ticket, PeerMask peers) override;
  bool drained(Ticket ticket) override;
  void write_off(Rank peer) override;
  bool serve() override;
  [[nodiscard]] bool quiet() const override;
  [[nodiscard]] Counters counters(Rank peer) const override;

 private:
  using Lock = std::unique_lock<Engine>;

  /// Operations from `ticket` on are not done until the peer confirms `message`.
  struct Debt {
    Ticket ticket;
    Sequence message;
  };

  /// What this thread has asked of one peer.
  struct Route {
    Rank peer;
    Link& link;
    bool listed = false;  ///< In `busy_`.
    std::deque<Debt> debts = {};
    Ticket last_ticket = 0;
    Ticket written_off_after = ~Ticket{0};
    Sequence last_request = 0;
    Sequence last_question = 0;  ///< Holds the latest get or atomic.
    Sequence fence = 0;          ///< Must be confirmed before the next request.
    unsigned flushed_puts = 0;   ///< Bit n: a flush followed the nth latest put.
    std::uint64_t burst = 0;
    int sent_in_burst = 0;
    Clock::time_point last_send = {};
    Counters counters = {.connections = 1};

    void forget_paid_debts() {
      while (!debts.empty() && link.has_confirmed(debts.front().message)) debts.pop_front();
    }
  };

  Route& reach(Rank peer);
  [[nodiscard]] Route* find(Rank peer) const {
    return routes_[static_cast<std::size_t>(peer)].get();
  }
  template <class Request>
  Ticket post(Target far, std::size_t size, Request request);
  void send_or_hold(Route& route);
  void expect_answer(Route& route, Sequence message);
  void add_flush(Route& route);

  template <class Condition>
  void block(Lock& lock, Route& route, Condition condition);
  void wait_for_room(Lock& lock, Route& route);
  void wait_for_answers(Rank peer);
  bool advance(Ticket ticket, PeerMask peers, bool reporting);
  Route* first_owing(Ticket ticket, PeerMask peers, bool reporting);
  void notice_failure(Route& route);

  Engine& engine_;
  Progress& progress_;
  Control& control_;
  Rank self_;
  Ticket ticket_ = 0;
  bool batching_ = false;
  std::uint64_t burst_ = 1;  ///< A burst is requests back to back, with no wait between them.
  Clock::time_point last_post_;
  std::vector<std::unique_ptr<Route>> routes_;
  std::vector<Route*> busy_;  ///< Those with a request that may be unconfirmed.
};

}  // namespace farside::fabric::ofi
