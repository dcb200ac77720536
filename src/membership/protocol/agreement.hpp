#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "membership/protocol/view.hpp"

namespace farside::membership {

/// One node's part in choosing the next view: single-decree Paxos (Lamport), in which any member
/// may propose. A quorum is either of these:
///  - a majority of the view, or half of it with its lowest rank. A member that left without ever
///    voting on this view is not counted. One that died is, since it may have voted for the other
///    side of a partition;
///  - every member that has not ended. Then no other side is left. A voter must record which
///    members have ended before it answers, and from then on ignore what they said.
class Agreement {
 public:
  Agreement(Rank me, const View& view) : me_(me), view_(view) {}

  /// Starts a ballot. Returns the prepare that every living member must get, this node included.
  [[nodiscard]] Vote prepare();

  /// The answer to a prepare or an accept.
  [[nodiscard]] Vote answer(const Vote& request);

  /// Once a quorum has promised, returns the accept that every living member must get.
  [[nodiscard]] std::optional<Vote> on_promise(Rank from, const Vote& promise);

  /// Once a quorum has accepted, returns what is chosen.
  [[nodiscard]] std::optional<ViewChange> on_accepted(Rank from, const Vote& accepted);

  /// Makes this node's next ballot higher than `ballot`.
  void observe_ballot(Ballot ballot) { highest_ = std::max(highest_, ballot); }

  /// Whose ballot this node has last promised to follow, in this view.
  [[nodiscard]] std::optional<Rank> leader() const;

  void on_new_view();

 private:
  struct Tally {
    Rank votes = 0;
    bool has_lowest = false;
  };

  /// The ballot that this node is leading.
  struct Attempt {
    Ballot ballot = 0;
    Rank living = 0;
    Rank voters = 0;
    Rank lowest = 0;  ///< The lowest rank among the voters, which breaks a tie.
    Tally promises = {};
    Tally acceptances = {};
    Ballot accepted_in = 0;  ///< The highest ballot that a promise has reported.
    ViewChange change = {};
    std::vector<Accusation> accusations = {};
    bool is_proposed = false;
  };

  bool completes_quorum(Tally& tally, Rank voter) const;
  [[nodiscard]] ViewChange new_change() const;

  Rank me_;
  const View& view_;
  Ballot highest_ = 0;
  Ballot promised_ = 0;
  Ballot accepted_in_ = 0;
  ViewChange accepted_;
  Attempt attempt_;
};

}  // namespace farside::membership
