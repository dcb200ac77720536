// When a node asks for a new view, and what it does with one.
//
// When a link fails, each end suspects the other. They take turns to propose, so that only one is
// expelled. A node with one silent link goes before a node with several, which is the likelier to
// be at fault; then the lower rank goes first. The turns decide who is lost, but safety does not
// depend on them.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "membership/protocol/machine.hpp"

namespace farside::membership {

void Machine::evict(Rank rank, std::string cause) { accuse(rank, std::move(cause), Time::zero()); }

void Machine::suspect(Rank rank, std::string cause) {
  accuse(rank, std::move(cause), reply_timeout_ * (me_ < rank ? 1 : 3));
}

void Machine::accuse(Rank rank, std::string cause, Time delay) {
  if (rank == me_ || !view_.is_living(rank) || is_reported(rank)) return;
  const auto earlier = std::ranges::find(accusations_, rank, &PendingAccusation::rank);
  if (earlier != accusations_.end()) {
    earlier->due = std::min(earlier->due, now_ + delay);
    return;
  }
  accusations_.push_back({rank, std::move(cause), now_ + delay, now_ + delay + failure_timeout_});
  if (attempts_ > 0) next_ballot_at_ = std::min(next_ballot_at_, now_ + 2 * reply_timeout_);
}

/// Starts a ballot, or quits for want of a majority, if it is time to. Returns when to check again.
Time Machine::check_members() {
  Time due = kNever;
  Time limit = kNever;
  std::vector<PendingAccusation> silent;
  add_silent_links(silent);
  for (const auto* list : {&accusations_, &silent}) {
    for (const PendingAccusation& accusation : *list) {
      if (now_ >= accusation.due && goodbyes_.contains(accusation.rank)) {
        record_end(departure_of(accusation.rank));  // it said goodbye, so it needs no vote to go
        return now_;
      }
      if (!view_.is_living(accusation.rank)) continue;
      due = std::min(due, accusation.due);
      const Time its_limit = std::max(accusation.limit, installed_at_ + failure_timeout_);
      limit = std::min(limit, its_limit);
      if (now_ < its_limit) continue;
      quit({me_, Departure::kFailed,
            fmt::format("it is cut off from the majority of the job: too few nodes answered to go "
                        "on without rank {}",
                        accusation.rank)});
      return kNever;
    }
  }
  if (ended_since_ != kNever) {
    const Time soonest = ended_since_ + reply_timeout_;
    due = std::min(due, now_ < soonest ? soonest : soonest + backoff_slots() * reply_timeout_ / 4);
  }
  due = std::max(due, next_ballot_at_);
  if (now_ < due) return std::min(due, limit);

  // If the ballot would only drop members that have ended, retries may back off for long.
  attempts_ = std::min(attempts_ + 1, limit == kNever ? 20 : 2);
  broadcast_vote(agreement_.prepare());
  return now_;
}

/// Adds an accusation for each silent link. Causes are left out, since they take time to format.
void Machine::add_silent_links(std::vector<PendingAccusation>& list) const {
  int silent_links = 0;
  for (const Router::LinkState& link : router_.links()) {
    if (link.silent_since == kNever || !view_.is_living(link.rank)) continue;
    if (link.silent_since <= now_ - failure_timeout_ / 4) ++silent_links;
    const Time due = link.silent_since + failure_timeout_ / 2;
    list.push_back({link.rank, {}, due, link.silent_since + 2 * failure_timeout_});
  }
  for (PendingAccusation& accusation : list) {
    if (now_ < accusation.due) continue;  // no need to work out its turn yet
    const int turn = (silent_links > 1 ? 2 : 0) + (accusation.rank < me_ ? 1 : 0);
    accusation.due +=
        failure_timeout_ * (16 * turn + std::bit_width(static_cast<unsigned>(me_))) / 128;
  }
}

std::vector<Accusation> Machine::due_accusations() const {
  std::vector<Accusation> all;
  if (is_leaving()) return all;
  for (const PendingAccusation& accusation : accusations_) {
    if (accusation.due <= now_) all.push_back({me_, accusation.rank, accusation.cause});
  }
  for (const Router::LinkState& link : router_.links()) {
    if (link.silent_since > now_ - failure_timeout_ / 2 || is_reported(link.rank)) continue;
    all.push_back({me_, link.rank,
                   fmt::format("it is cut off: its host has not answered rank {} for {} ms", me_,
                               (now_ - link.silent_since).count())});
  }
  return all;
}

/// The logarithm of the number of living members of lower rank. Nodes wait in proportion, so that
/// few propose at once however many have a reason to.
int Machine::backoff_slots() const {
  unsigned before = 0;
  for (Rank rank = 0; rank < me_; ++rank) {
    if (view_.is_living(rank) && !is_reported(rank)) ++before;
  }
  return static_cast<int>(std::bit_width(before));
}

void Machine::postpone_ballots() {
  next_ballot_at_ = now_ + reply_timeout_ * (2 << std::max(attempts_ - 1, 0)) +
                    backoff_slots() * reply_timeout_ / 4;
}

void Machine::broadcast_vote(Vote vote) {
  const auto shared = std::make_shared<Vote>(std::move(vote));
  channels_.send(view_.living_but(me_),
                 std::make_shared<Message>(Message{.kind = Message::kVote, .vote = shared}));
  on_vote(me_, *shared);
}

void Machine::on_vote(Rank from, const Vote& vote) {
  if (!view_.is_living(from) || vote.view != view_.number()) return;
  if (vote.kind == Vote::kPromise) {
    if (std::optional<Vote> accept = agreement_.on_promise(from, vote))
      broadcast_vote(std::move(*accept));
  } else if (vote.kind == Vote::kAccepted) {
    if (const std::optional<ViewChange> chosen = agreement_.on_accepted(from, vote))
      install(*chosen);
  } else if (vote.kind == Vote::kRefuse) {
    agreement_.observe_ballot(vote.ballot);
  } else {
    for (const Departure& departure : vote.ended) record_end(departure);
    if (done_) return;
    Vote answer = agreement_.answer(vote);
    if (answer.kind != Vote::kRefuse) postpone_ballots();
    if (answer.kind == Vote::kPromise) answer.accusations = due_accusations();
    if (from == me_) return on_vote(me_, answer);
    const Message reply = {.kind = Message::kVote,
                           .vote = std::make_shared<Vote>(std::move(answer))};
    channels_.send({&from, 1}, std::make_shared<Message>(reply));
  }
}

/// The neighbours hear first, so that no vote on the new view overtakes the view itself.
void Machine::install(const ViewChange& change) {
  send_gossip({.changes = {change}});
  std::vector<const Departure*> newly_gone;
  for (const Departure& departure : change.removed) {
    if (view_.is_living(departure.rank)) newly_gone.push_back(&departure);
  }
  view_.install(change);
  agreement_.on_new_view();
  const auto mine = std::ranges::find(change.removed, me_, &Departure::rank);
  if (mine != change.removed.end()) return quit(*mine);

  for (const Departure* departure : newly_gone) on_no_longer_living(*departure);
  installed_at_ = now_;
  ended_since_ = view_.ended().empty() ? kNever : now_;
  next_ballot_at_ = now_ + backoff_slots() * reply_timeout_ / 4;
  attempts_ = 0;
}

}  // namespace farside::membership
