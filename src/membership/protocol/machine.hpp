#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "membership/protocol/agreement.hpp"
#include "membership/protocol/channels.hpp"
#include "membership/protocol/router.hpp"
#include "membership/protocol/view.hpp"

namespace farside::membership {

/// One node's side of the control plane, as a deterministic state machine with no I/O or clock.
///
/// Its driver calls `advance`, then any inputs, then `tick`, and carries out `output()`. A link is
/// an ordered stream that only this node writes. It starts with a link to each of its neighbours.
///
/// That a rank has ended is a fact, which each node passes on and reports at once. That a rank is
/// silent or unwanted is an accusation, which has no effect until a view without it is agreed.
class Machine {
 public:
  Machine(Rank me, Rank size, Time failure_timeout);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() = default;

  void advance(Time now) { now_ = now; }
  /// Does what is due, and returns when to tick again.
  Time tick();

  // Inputs from the node.

  /// Sends to those of `to` that are living, other than this node.
  void send(std::span<const Rank> to, Message message);
  /// The same for data, which may wait a moment to be batched with more for the same ranks.
  void send_soon(std::span<const Rank> to, std::string data);
  /// Asks for a view without `rank`. Its departure follows, or this node's expulsion.
  void evict(Rank rank, std::string cause);
  /// Evicts after a moment, in which `rank` may turn out to have ended. When two nodes suspect each
  /// other, the lower rank waits less, so that only one is expelled.
  void suspect(Rank rank, std::string cause);
  /// Says goodbye to everyone, behind all that this node has sent. It is done when they have it.
  void leave(Departure::Kind kind, std::string cause);
  /// False while `rank` takes long to acknowledge. Sends it an empty message if it owes nothing.
  bool is_running(Rank rank);

  // Inputs from the transport.

  void receive(Rank from, Packet packet);
  void on_connected(Rank rank);
  /// What was sent on the link may be lost. This says nothing about `rank`.
  void on_disconnected(Rank rank);
  /// The kernel of `rank` has acknowledged nothing for `silence`. Zero means that it answers.
  void on_silence(Rank rank, Time silence);
  /// The kernel of `rank` has closed its link to this node, behind the last packet.
  void on_ended(Rank rank);
  /// A connection to `rank` was refused. Unless it `is_certain`, that may be a firewall's doing.
  void on_refused(Rank rank, bool is_certain);

  [[nodiscard]] Output& output() { return output_; }
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] bool wants(Rank rank) const { return !done_ && router_.find(rank) != nullptr; }
  [[nodiscard]] bool is_leaving() const { return own_departure_.has_value(); }
  /// True once it takes no more input, and its links may be closed once they are flushed.
  [[nodiscard]] bool is_done() const { return done_; }
  /// How long an answer usually takes at most.
  [[nodiscard]] Time reply_timeout() const { return reply_timeout_; }

 private:
  /// This node's reason to have `rank` removed.
  struct PendingAccusation {
    Rank rank;
    std::string cause;
    Time due;
    Time limit;  ///< Without a new view by then, this node has no majority.
  };

  /// A departure that is reported once the rank's last messages have come, or else when it is due.
  struct UnreportedDeparture {
    Departure departure;
    Time due;
  };

  /// Data that waits to travel with more for the same ranks.
  struct Batch {
    Ranks to;
    Message message;
    Time due = kNever;
  };

  // machine.cpp
  void add_to_batch(std::span<const Rank> to, Message message);
  void send_batch();
  void deliver(const Packet& packet, std::uint64_t sequence);
  void on_goodbye(Rank from, const Message& goodbye);
  [[nodiscard]] Departure departure_of(Rank rank) const;
  void record_end(const Departure& departure);
  void on_no_longer_living(const Departure& departure);
  void report(const Departure& departure);
  void on_gossip(Rank from, const Gossip& gossip);
  void send_gossip(Gossip gossip);
  Time report_overdue();
  [[nodiscard]] bool is_goodbye_settled(Rank rank) const;
  void dial_ranks_owed_goodbye();
  Time continue_leaving();
  void quit(Departure departure);

  // view_changes.cpp
  void accuse(Rank rank, std::string cause, Time delay);
  Time check_members();
  void add_silent_links(std::vector<PendingAccusation>& list) const;
  [[nodiscard]] std::vector<Accusation> due_accusations() const;
  [[nodiscard]] int backoff_slots() const;
  void postpone_ballots();
  void broadcast_vote(Vote vote);
  void on_vote(Rank from, const Vote& vote);
  void install(const ViewChange& change);

  [[nodiscard]] bool is_reported(Rank rank) const {
    return reported_[static_cast<std::size_t>(rank)];
  }

  Rank me_;
  Time failure_timeout_;
  Time reply_timeout_;
  Time now_{};
  Output output_;
  View view_;
  Router router_;
  Channels channels_;
  Agreement agreement_;

  std::vector<bool> reported_;          ///< By rank: whether its departure has been output.
  std::map<Rank, Departure> goodbyes_;  ///< From ranks that have not yet ended.
  std::vector<UnreportedDeparture> unreported_;
  std::vector<Departure> ends_to_gossip_;  ///< The neighbours have yet to be told of these.
  std::vector<SharedMessage> arrivals_;    ///< Scratch: empty between calls.
  Batch batch_;
  Ranks goodbyes_to_acknowledge_;
  Time acknowledge_at_ = kNever;
  Time gossip_at_ = kNever;
  Time repair_at_ = kNever;  ///< When to open links to new neighbours.

  std::vector<PendingAccusation> accusations_;
  Time ended_since_ = kNever;  ///< Since when the view has had a member that has ended.
  Time installed_at_{};
  Time next_ballot_at_{};  ///< Until then, another ballot may be under way.
  int attempts_ = 0;

  std::optional<Departure> own_departure_;  ///< Set once this node is leaving.
  Ranks owed_goodbye_;
  Time leave_by_ = kNever;
  bool done_ = false;
};

}  // namespace farside::membership
