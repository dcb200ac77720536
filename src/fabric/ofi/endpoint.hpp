#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/ofi/progress.hpp"

namespace farside::fabric::ofi {

/// One thread's use of the node's sessions. Unlike the verbs endpoint, it takes a lock in each
/// call.
///
/// A put is copied when it is posted, and so is done at once. A get, an atomic or a flush is done
/// when the peer has acknowledged its message. The calling thread itself carries out operations on
/// this node's own memory, and their `Target::address` is a pointer.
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

  /// Operations from `ticket` on are not done until the peer acknowledges `message`.
  struct AwaitedAck {
    Ticket ticket;
    Sequence message;
  };

  /// What this thread has asked of one peer.
  struct PeerState {
    Rank peer;
    Session& session;
    bool listed = false;  ///< In `busy_`.
    std::deque<AwaitedAck> awaited = {};
    Ticket last_ticket = 0;
    Ticket written_off_after = ~Ticket{0};
    Sequence last_request = 0;
    Sequence last_read = 0;     ///< The message with the latest get or atomic.
    Sequence fence = 0;         ///< Must be acknowledged before the next request.
    unsigned flushed_puts = 0;  ///< Bit n: a flush followed the nth latest put.
    std::uint64_t burst = 0;
    int sent_in_burst = 0;
    Clock::time_point last_send = {};
    Counters counters = {.connections = 1};

    void drop_acknowledged() {
      while (!awaited.empty() && session.is_acknowledged(awaited.front().message))
        awaited.pop_front();
    }
  };

  PeerState& state_of(Rank peer);
  [[nodiscard]] PeerState* find(Rank peer) const {
    return states_[static_cast<std::size_t>(peer)].get();
  }
  template <class Request>
  Ticket post(Target far, std::size_t size, Request request);
  void send_or_hold(PeerState& state);
  void expect_answer(PeerState& state, Sequence message);
  void add_flush(PeerState& state);

  template <class Condition>
  void block(Lock& lock, PeerState& state, Condition condition);
  void wait_for_room(Lock& lock, PeerState& state);
  void wait_for_answers(Rank peer);
  bool advance(Ticket ticket, PeerMask peers, bool reporting);
  PeerState* first_unfinished(Ticket ticket, PeerMask peers, bool reporting);
  void notice_failure(PeerState& state);

  Engine& engine_;
  Progress& progress_;
  Control& control_;
  Rank self_;
  Ticket ticket_ = 0;
  bool batching_ = false;
  std::uint64_t burst_ = 1;  ///< A burst is requests back to back, with no wait between them.
  std::uint64_t burst_of_last_post_ = 0;
  Clock::time_point last_post_;
  std::vector<std::unique_ptr<PeerState>> states_;
  std::vector<PeerState*> busy_;  ///< Peers with a request that may be unacknowledged.
};

}  // namespace farside::fabric::ofi
