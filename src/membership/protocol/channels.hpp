#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "membership/protocol/router.hpp"

namespace farside::membership {

/// Reliable, ordered messages between this node and any other, over routes that may lose or reorder
/// them. A sender keeps each message until it is acknowledged. It never sends one again on a mere
/// time-out: it sends a probe down the same route, and the answer says whether anything is missing.
class Channels {
 public:
  /// `now` must outlive it, and is read at each call. A probe follows a message after
  /// `reply_timeout`.
  Channels(Rank me, Rank size, Router& router, const Time& now, Time reply_timeout)
      : me_(me),
        router_(router),
        now_(now),
        reply_timeout_(reply_timeout),
        positions_(static_cast<std::size_t>(size)) {}

  void send(std::span<const Rank> to, const SharedMessage& message);

  /// Takes a packet for this node, with its sequence number. Adds the messages that are now due.
  void receive(const Packet& packet, std::uint64_t sequence, std::vector<SharedMessage>& due);

  /// Acknowledges at the next tick, without waiting for a probe.
  void acknowledge(Rank from);
  /// Sends again all that `to` has not acknowledged.
  void resend(Rank to);
  /// Probes for every unacknowledged message within `delay`, as when some may have been lost.
  void probe_within(Time delay);

  /// Drops what `rank` has not acknowledged, since it never will.
  void stop_sending(Rank rank);
  /// Drops the messages from `rank` that arrived out of order.
  void forget(Rank rank);

  /// Since when `to` has owed an acknowledgement; kNever if it owes none.
  [[nodiscard]] Time awaited_since(Rank to) const;

  /// Sends the answers and probes that are due, and returns when to tick again.
  Time tick();

 private:
  struct Channel {
    Rank rank = 0;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::uint64_t probed = 0;  ///< The most that the other end has claimed to have sent.
    Time awaited_since = kNever;
    std::vector<SharedMessage> unacknowledged = {};
  };

  Channel& channel_to(Rank rank);
  void on_acknowledged(Channel& channel, std::uint64_t sequence);
  void answer_probes();
  void probe();

  Rank me_;
  Router& router_;
  const Time& now_;
  Time reply_timeout_;
  std::vector<Channel> channels_;         ///< Made on first use.
  std::vector<std::uint16_t> positions_;  ///< By rank: its index in `channels_` plus 1, or 0.
  std::map<std::pair<Rank, std::uint64_t>, SharedMessage> early_;  ///< By sender and sequence.
  Ranks to_answer_;
  Time probe_at_ = kNever;
  Time probe_interval_{};
};

}  // namespace farside::membership
