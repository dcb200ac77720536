#include "membership/protocol/agreement.hpp"

#include <algorithm>
#include <set>

namespace farside::membership {

Vote Agreement::prepare() {
  const auto size = static_cast<Ballot>(view_.size());
  highest_ = (std::max(highest_, view_.number()) / size + 1) * size + static_cast<Ballot>(me_);
  attempt_ = {.ballot = highest_, .lowest = me_};
  const auto count = [&](Rank voter) {
    ++attempt_.voters;
    attempt_.lowest = std::min(attempt_.lowest, voter);
  };
  for (Rank rank = 0; rank < view_.size(); ++rank) {
    if (view_.is_living(rank)) count(rank);
  }
  attempt_.living = attempt_.voters;
  for (const Departure& ended : view_.ended()) {
    if (ended.abstains_from > view_.number()) count(ended.rank);
  }
  return {.view = view_.number(), .ballot = highest_, .ended = view_.ended()};
}

Vote Agreement::answer(const Vote& request) {
  observe_ballot(request.ballot);
  if (request.ballot < promised_) return {Vote::kRefuse, request.view, promised_};
  promised_ = request.ballot;
  if (request.kind == Vote::kPrepare) {
    return {Vote::kPromise, request.view, request.ballot, accepted_, accepted_in_};
  }
  accepted_in_ = request.ballot;
  accepted_ = request.change;
  return {Vote::kAccepted, request.view, request.ballot};
}

std::optional<Vote> Agreement::on_promise(Rank from, const Vote& promise) {
  if (promise.ballot != attempt_.ballot || attempt_.is_proposed) return std::nullopt;
  if (promise.accepted_in > attempt_.accepted_in) {
    attempt_.accepted_in = promise.accepted_in;
    attempt_.change = promise.change;
  }
  std::ranges::copy(promise.accusations, std::back_inserter(attempt_.accusations));
  if (!completes_quorum(attempt_.promises, from)) return std::nullopt;
  attempt_.is_proposed = true;
  if (attempt_.accepted_in == 0) attempt_.change = new_change();
  return Vote{Vote::kAccept, view_.number(), attempt_.ballot, attempt_.change};
}

std::optional<ViewChange> Agreement::on_accepted(Rank from, const Vote& accepted) {
  if (accepted.ballot != attempt_.ballot || !completes_quorum(attempt_.acceptances, from)) {
    return std::nullopt;
  }
  return attempt_.change;
}

std::optional<Rank> Agreement::leader() const {
  if (promised_ == 0) return std::nullopt;
  return static_cast<Rank>(promised_ % static_cast<Ballot>(view_.size()));
}

void Agreement::on_new_view() {
  promised_ = accepted_in_ = 0;
  accepted_ = {};
  attempt_ = {};
}

bool Agreement::completes_quorum(Tally& tally, Rank voter) const {
  ++tally.votes;
  tally.has_lowest = tally.has_lowest || voter == attempt_.lowest;
  return tally.votes == attempt_.living ||
         2 * tally.votes + (tally.has_lowest ? 1 : 0) > attempt_.voters;
}

/// Of two that accuse each other only one goes: an accusation lapses when its author is removed.
ViewChange Agreement::new_change() const {
  ViewChange change = {view_.number(), attempt_.ballot, view_.ended()};
  std::set<Rank> expelled;
  const auto stays = [&](Rank rank) { return view_.is_living(rank) && !expelled.contains(rank); };
  for (const Accusation& accusation : attempt_.accusations) {
    if (!stays(accusation.by) || !stays(accusation.against)) continue;
    expelled.insert(accusation.against);
    change.removed.push_back({accusation.against, Departure::kExpelled, accusation.cause});
  }
  return change;
}

}  // namespace farside::membership
