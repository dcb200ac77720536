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

void Machine::evict(Rank rank, std::string cause) {
  complain(rank, std::move(cause), Time::zero());
}

void Machine::suspect(Rank rank, std::string cause) {
  complain(rank, std::move(cause), patience_ * (me_ < rank ? 1 : 3));
}

void Machine::complain(Rank rank, std::string cause, Time delay) {
  if (rank == me_ || !view_.is_living(rank) || is_reported(rank)) return;
  const auto earlier = std::ranges::find(complaints_, rank, &Complaint::rank);
  if (earlier != complaints_.end()) {
    earlier->due = std::min(earlier->due, now_ + delay);
    return;
  }
  complaints_.push_back({rank, std::move(cause), now_ + delay, now_ + delay + timeout_});
  if (attempts_ > 0) held_until_ = std::min(held_until_, now_ + 2 * patience_);
}

/// Starts a ballot or gives up, if it is time to. Returns when it may be.
Time Machine::watch_members() {
  Time due = kNever;
  Time limit = kNever;
  std::vector<Complaint> silent;
  add_silent_links(silent);
  for (const std::vector<Complaint>* list : {&complaints_, &silent}) {
    for (const Complaint& complaint : *list) {
      if (now_ >= complaint.due && goodbyes_.contains(complaint.rank)) {
        learn(last_word_of(complaint.rank));  // only the word of its end is missing
        return now_;
      }
      if (!view_.is_living(complaint.rank)) continue;
      due = std::min(due, complaint.due);
      const Time its_limit = std::max(complaint.limit, installed_at_ + timeout_);
      limit = std::min(limit, its_limit);
      if (now_ < its_limit) continue;
      quit({me_, Departure::kFailed,
            fmt::format("it is cut off from the majority of the job: too few nodes answered to go "
                        "on without rank {}",
                        complaint.rank)});
      return kNever;
    }
  }
  if (ended_since_ != kNever) {
    const Time soonest = ended_since_ + patience_;
    due = std::min(due, now_ < soonest ? soonest : soonest + seniority() * patience_ / 4);
  }
  due = std::max(due, held_until_);
  if (now_ < due) return std::min(due, limit);

  // With nothing at stake but the size of the view, it may wait long for stopped members.
  attempts_ = std::min(attempts_ + 1, limit == kNever ? 20 : 2);
  cast(agreement_.prepare());
  return now_;
}

/// They come without causes, which take time to write.
void Machine::add_silent_links(std::vector<Complaint>& complaints) const {
  int doubtful = 0;
  for (const Router::Link& link : router_.links()) {
    if (link.silent_since == kNever || !view_.is_living(link.rank)) continue;
    if (link.silent_since <= now_ - timeout_ / 4) ++doubtful;
    const Time due = link.silent_since + timeout_ / 2;
    complaints.push_back({link.rank, {}, due, link.silent_since + 2 * timeout_});
  }
  for (Complaint& complaint : complaints) {
    if (now_ < complaint.due) continue;  // its turn can wait until then
    const int turn = (doubtful > 1 ? 2 : 0) + (complaint.rank < me_ ? 1 : 0);
    complaint.due += timeout_ * (16 * turn + std::bit_width(static_cast<unsigned>(me_))) / 128;
  }
}

std::vector<Accusation> Machine::accusations() const {
  std::vector<Accusation> all;
  if (is_leaving()) return all;
  for (const Complaint& complaint : complaints_) {
    if (complaint.due <= now_) all.push_back({me_, complaint.rank, complaint.cause});
  }
  for (const Router::Link& link : router_.links()) {
    if (link.silent_since > now_ - timeout_ / 2 || is_reported(link.rank)) continue;
    all.push_back({me_, link.rank,
                   fmt::format("it is cut off: its host has not answered rank {} for {} ms", me_,
                               (now_ - link.silent_since).count())});
  }
  return all;
}

/// The logarithm of the number of members before this one. Nodes wait in proportion, so that few
/// propose at once however many have a reason to.
int Machine::seniority() const {
  unsigned before = 0;
  for (Rank rank = 0; rank < me_; ++rank) {
    if (view_.is_living(rank) && !is_reported(rank)) ++before;
  }
  return static_cast<int>(std::bit_width(before));
}

void Machine::hold_off() {
  held_until_ = now_ + patience_ * (2 << std::max(attempts_ - 1, 0)) + seniority() * patience_ / 4;
}

void Machine::cast(Vote vote) {
  const auto shared = std::make_shared<Vote>(std::move(vote));
  channels_.send(view_.living_but(me_),
                 std::make_shared<Message>(Message{.kind = Message::kVote, .vote = shared}));
  on_vote(me_, *shared);
}

void Machine::on_vote(Rank from, const Vote& vote) {
  if (!view_.is_living(from) || vote.view != view_.number()) return;
  if (vote.kind == Vote::kPromise) {
    if (std::optional<Vote> accept = agreement_.on_promise(from, vote)) cast(std::move(*accept));
  } else if (vote.kind == Vote::kAccepted) {
    if (const std::optional<Change> chosen = agreement_.on_accepted(from, vote)) install(*chosen);
  } else if (vote.kind == Vote::kRefuse) {
    agreement_.outbid(vote.ballot);
  } else {
    for (const Departure& departure : vote.ended) learn(departure);
    if (done_) return;
    Vote answer = agreement_.answer(vote);
    if (answer.kind != Vote::kRefuse) hold_off();
    if (answer.kind == Vote::kPromise) answer.accusations = accusations();
    if (from == me_) return on_vote(me_, answer);
    const Message reply = {.kind = Message::kVote,
                           .vote = std::make_shared<Vote>(std::move(answer))};
    channels_.send({&from, 1}, std::make_shared<Message>(reply));
  }
}

/// The neighbours hear first, so that no vote on the new view overtakes the view itself.
void Machine::install(const Change& change) {
  spread({.changes = {change}});
  std::vector<const Departure*> unheard_of;
  for (const Departure& departure : change.removed) {
    if (view_.is_living(departure.rank)) unheard_of.push_back(&departure);
  }
  view_.install(change);
  agreement_.on_new_view();
  const auto mine = std::ranges::find(change.removed, me_, &Departure::rank);
  if (mine != change.removed.end()) return quit(*mine);

  for (const Departure* departure : unheard_of) on_gone(*departure);
  installed_at_ = now_;
  ended_since_ = view_.ended().empty() ? kNever : now_;
  held_until_ = now_ + seniority() * patience_ / 4;
  attempts_ = 0;
}

}  // namespace farside::membership
