#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "membership/protocol/agreement.hpp"
#include "membership/protocol/channels.hpp"
#include "membership/protocol/output.hpp"
#include "membership/protocol/router.hpp"
#include "membership/protocol/view.hpp"

namespace farside::membership {

/// One node's side of the control plane, as a deterministic state machine with no I/O or clock.
///
/// Its driver calls `advance`, then any inputs, then `tick`, and carries out `output()`. A link is
/// an ordered stream that only this node writes. It starts with a link to each of its neighbours.
///
/// That a rank has ended is a fact, which each node passes on and reports at once. That a rank is
/// silent or unwanted is an opinion, which has no effect until a view without it is agreed.
class Machine {
 public:
  Machine(Rank me, Rank size, Time failure_timeout);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() = default;

  void advance(Time now) { now_ = now; }
  /// Does what is due, and returns when more will be.
  Time tick();

  // From the node.

  /// To those that are living, other than this node.
  void send(std::span<const Rank> to, Message message);
  /// The same for data, which may wait a moment to travel with the next for the same ranks.
  void send_soon(std::span<const Rank> to, std::string data);
  /// Asks for a view without `rank`. Its departure follows, or this node's expulsion.
  void evict(Rank rank, std::string cause);
  /// The same after a moment, in which it may turn out to have ended. The lower rank goes first.
  void suspect(Rank rank, std::string cause);
  /// Tells everyone, behind all that this node has sent. It is done when they have been told.
  void leave(Departure::Kind kind, std::string cause);
  /// False while `rank` takes long to acknowledge. Asking makes sure that it has something to.
  bool is_running(Rank rank);

  // From the transport.

  void receive(Rank from, Packet packet);
  void on_connected(Rank rank);
  /// What was sent on the link may be lost. This says nothing about `rank`.
  void on_disconnected(Rank rank);
  /// For how long the host of `rank` has not answered; zero once it does.
  void on_silence(Rank rank, Time silence);
  /// Its kernel has closed its link to this node, and every packet on that has been received.
  void on_ended(Rank rank);
  /// Nothing listens where it did. Unless that is on this machine, a firewall may be saying so.
  void on_refused(Rank rank, bool is_certain);

  [[nodiscard]] Output& output() { return output_; }
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] bool wants(Rank rank) const { return !done_ && router_.find(rank) != nullptr; }
  [[nodiscard]] bool is_leaving() const { return farewell_.has_value(); }
  /// It takes no more input, and its links may be closed once they are flushed.
  [[nodiscard]] bool is_done() const { return done_; }
  /// How long an answer usually takes at most.
  [[nodiscard]] Time patience() const { return patience_; }

 private:
  /// This node's reason to have `rank` removed.
  struct Complaint {
    Rank rank;
    std::string cause;
    Time due;
    Time limit;  ///< Without a new view by then, this node has no majority.
  };

  struct Pending {
    Departure departure;
    Time due;
  };

  struct Held {
    Ranks to;
    Message message;
    Time due = kNever;
  };

  // machine.cpp
  void hold(std::span<const Rank> to, Message message);
  void send_held();
  void deliver(const Packet& packet, std::uint64_t sequence);
  void on_goodbye(Rank from, const Message& goodbye);
  [[nodiscard]] Departure last_word_of(Rank rank) const;
  void learn(const Departure& departure);
  void on_gone(const Departure& departure);
  void report(const Departure& departure);
  void hear(Rank from, const News& news);
  void spread(News news);
  Time report_pending();
  [[nodiscard]] bool is_told(Rank rank) const;
  void dial_untold();
  Time keep_leaving();
  void quit(Departure departure);

  // changes.cpp
  void complain(Rank rank, std::string cause, Time delay);
  Time watch_members();
  void add_silent_links(std::vector<Complaint>& complaints) const;
  [[nodiscard]] std::vector<Accusation> accusations() const;
  [[nodiscard]] int seniority() const;
  void hold_off();
  void cast(Vote vote);
  void on_vote(Rank from, const Vote& vote);
  void install(const Change& change);

  [[nodiscard]] bool is_reported(Rank rank) const {
    return reported_[static_cast<std::size_t>(rank)];
  }

  Rank me_;
  Time timeout_;
  Time patience_;
  Time now_{};
  Output output_;
  View view_;
  Router router_;
  Channels channels_;
  Agreement agreement_;

  std::vector<bool> reported_;           ///< By rank: its departure has been an event.
  std::map<Rank, Departure> goodbyes_;   ///< Of those that are leaving and have not ended.
  std::vector<Pending> pending_;         ///< Heard of ahead of their last messages.
  std::vector<Departure> unspread_;      ///< Ends that the neighbours have yet to be told of.
  std::vector<SharedMessage> arrivals_;  ///< Empty between calls.
  Held held_;
  Ranks unanswered_goodbyes_;
  Time answer_at_ = kNever;
  Time spread_at_ = kNever;
  Time repair_at_ = kNever;

  std::vector<Complaint> complaints_;
  Time ended_since_ = kNever;  ///< Since when the view has had a member that has ended.
  Time installed_at_{};
  Time held_until_{};  ///< It starts no ballot before, since one may be under way.
  int attempts_ = 0;

  std::optional<Departure> farewell_;
  Ranks untold_;
  Time leave_by_ = kNever;
  bool done_ = false;
};

}  // namespace farside::membership
