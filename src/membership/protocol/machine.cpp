// Messages, departures and leaving. Changes of view are in view_changes.cpp.

#include "membership/protocol/machine.hpp"

#include <algorithm>
#include <utility>

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

/// How long a node that has failed goes on trying to say why.
constexpr Time kFailureNoticeLimit = 5s;

/// Many nodes end at once when a job finishes, so some work waits `reply_timeout / kBatches` to be
/// done for several of them together.
constexpr int kBatches = 16;

/// The time-out grows with the job, since a large one may be sharing few cores.
Time reply_timeout_of(Rank size, Time timeout) {
  return std::min(timeout / 16, 250ms + 5ms * size);
}

}  // namespace

Machine::Machine(Rank me, Rank size, Time failure_timeout)
    : me_(me),
      failure_timeout_(failure_timeout),
      reply_timeout_(reply_timeout_of(size, failure_timeout_)),
      view_(size),
      router_(me, view_, now_, 2 * reply_timeout_, output_),
      channels_(me, size, router_, now_, reply_timeout_),
      agreement_(me, view_),
      reported_(static_cast<std::size_t>(size)) {}

Time Machine::tick() {
  if (done_) return kNever;
  Time next = is_leaving() ? kNever : check_members();
  if (done_) return kNever;
  if (now_ >= batch_.due) send_batch();
  if (now_ >= gossip_at_) send_gossip({});
  if (now_ >= acknowledge_at_) {
    acknowledge_at_ = kNever;
    // A node that has begun to leave meanwhile has sent its own goodbye, which does as well.
    for (const Rank rank : std::exchange(goodbyes_to_acknowledge_, {})) {
      if (!is_leaving()) channels_.acknowledge(rank);
    }
  }
  if (now_ >= repair_at_) {
    repair_at_ = kNever;
    router_.open_to_neighbours();
  }
  next = std::min({next, batch_.due, acknowledge_at_, gossip_at_, repair_at_, report_overdue(),
                   channels_.tick()});
  if (is_leaving()) next = std::min(next, continue_leaving());
  return done_ ? kNever : next;
}

void Machine::send(std::span<const Rank> to, Message message) {
  add_to_batch(to, std::move(message));
  send_batch();
}

void Machine::send_soon(std::span<const Rank> to, std::string data) {
  add_to_batch(to, {.body = std::move(data)});
}

void Machine::add_to_batch(std::span<const Rank> to, Message message) {
  constexpr std::size_t kMaxBatch = 64;
  if (done_ || is_leaving()) return;
  Ranks living;
  living.reserve(to.size());
  for (const Rank rank : to) {
    if (rank != me_ && view_.is_living(rank) && !is_reported(rank)) living.push_back(rank);
  }
  if (batch_.due != kNever && living == batch_.to && message.kind == Message::kData &&
      batch_.message.earlier.size() < kMaxBatch) {
    batch_.message.earlier.push_back(std::exchange(batch_.message.body, std::move(message.body)));
    return;
  }
  send_batch();
  batch_ = {std::move(living), std::move(message), now_ + reply_timeout_ / kBatches / kBatches};
}

void Machine::send_batch() {
  if (std::exchange(batch_.due, kNever) == kNever) return;
  std::erase_if(batch_.to, [&](Rank rank) { return !view_.is_living(rank); });
  channels_.send(batch_.to, std::make_shared<Message>(std::move(batch_.message)));
}

bool Machine::is_running(Rank rank) {
  const Time since = channels_.awaited_since(rank);
  if (since == kNever) send({&rank, 1}, {Message::kEmpty});
  return since > now_ - 3 * reply_timeout_;
}

void Machine::receive(Rank from, Packet packet) {
  if (done_) return;
  // Open a link back to the sender, so that even an expelled rank hears of its expulsion.
  if (view_.status(from) != View::Status::kEnded) router_.open(from);
  router_.on_heard(from);
  if (packet.kind == Packet::kPing) return router_.send_to(from, {Packet::kPong});
  if (packet.kind == Packet::kPong) return;
  if (packet.kind == Packet::kGossip) return on_gossip(from, *packet.gossip);

  const auto mine = std::ranges::find(packet.to, me_, &Recipient::rank);
  if (mine == packet.to.end()) return router_.route(std::move(packet));
  const std::uint64_t sequence = mine->sequence;
  packet.to.erase(mine);
  if (!packet.to.empty()) router_.route(packet);
  deliver(packet, sequence);
}

void Machine::deliver(const Packet& packet, std::uint64_t sequence) {
  const Rank from = packet.origin;
  if (from == me_ || (is_reported(from) && !view_.is_living(from))) return;
  if (packet.kind == Packet::kEnded) {
    const Departure departure = departure_of(from);
    record_end(departure);
    return report(departure);
  }
  channels_.receive(packet, sequence, arrivals_);
  for (SharedMessage& message : arrivals_) {
    if (done_) break;
    if (message->kind == Message::kVote) {
      on_vote(from, *message->vote);
    } else if (message->kind == Message::kGoodbye) {
      on_goodbye(from, *message);
    } else if (message->kind != Message::kEmpty && !is_reported(from)) {
      output_.events.push_back({Event::Kind::kMessage, from, std::move(message)});
    }
  }
  arrivals_.clear();
}

void Machine::on_connected(Rank rank) {
  if (done_) return;
  const auto gossip = std::make_shared<Gossip>(Gossip{view_.history(), view_.ended()});
  if (router_.on_connected(rank, {.kind = Packet::kGossip, .gossip = gossip}))
    channels_.resend(rank);
}

void Machine::on_disconnected(Rank rank) {
  router_.on_disconnected(rank);
  if (is_leaving()) owed_goodbye_.push_back(rank);
}

void Machine::on_silence(Rank rank, Time silence) { router_.on_silence(rank, silence); }

/// The news of a sudden end takes the route of the rank's last packets, so it arrives behind them.
/// Each of the rank's neighbours covers the recipients for which it was the first hop.
void Machine::on_ended(Rank rank) {
  if (done_) return;
  router_.forget(rank);
  if (is_reported(rank) && !view_.is_living(rank)) return;
  const Departure departure = departure_of(rank);
  if (!is_reported(rank) && departure.is_sudden()) {
    const Ranks first_hops = view_.neighbours_of(rank);
    Packet notice = {Packet::kEnded, rank};
    for (const Rank to : view_.living_but(me_)) {
      const auto left = [&](Rank hop) { return std::pair(distance(hop, to, view_.size()), hop); };
      if (std::ranges::min(first_hops, {}, left) == me_) notice.to.push_back({to});
    }
    router_.route(std::move(notice));
  }
  record_end(departure);
  report(departure);
}

/// A leaving node may have missed the rank's goodbye, so it does not announce that the rank failed.
/// It only stops waiting, unless a broken link suggests a firewall.
void Machine::on_refused(Rank rank, bool is_certain) {
  if (done_) return;
  if (!view_.is_living(rank)) return router_.forget(rank);
  const auto is_broken = [&](const Router::LinkState& link) {
    return link.is_broken && !is_reported(link.rank);
  };
  if (!is_leaving()) {
    if (is_certain) record_end(departure_of(rank));
  } else if (is_certain || std::ranges::none_of(router_.links(), is_broken)) {
    channels_.stop_sending(rank);
    dial_ranks_owed_goodbye();
  }
}

void Machine::on_goodbye(Rank from, const Message& goodbye) {
  const Departure departure = {from, static_cast<std::uint8_t>(goodbye.number), goodbye.body};
  if (view_.is_living(from)) goodbyes_.emplace(from, departure);
  goodbyes_to_acknowledge_.push_back(from);
  acknowledge_at_ = std::min(acknowledge_at_, now_ + reply_timeout_ / kBatches);
  report(departure);
}

Departure Machine::departure_of(Rank rank) const {
  if (const auto said = goodbyes_.find(rank); said != goodbyes_.end()) return said->second;
  if (!view_.is_living(rank)) {
    for (const UnreportedDeparture& pending : unreported_) {
      if (pending.departure.rank == rank) return pending.departure;
    }
  }
  return {rank, Departure::kFailed, "its process ended without leaving the job"};
}

void Machine::record_end(const Departure& departure) {
  if (done_ || !view_.is_living(departure.rank)) return;
  if (departure.rank == me_) {
    return quit({me_, Departure::kExpelled, "the others took a closed connection for its end"});
  }
  view_.mark_ended(departure);
  router_.forget(departure.rank);
  on_no_longer_living(departure);
  ends_to_gossip_.push_back(departure);
  gossip_at_ = std::min(gossip_at_, now_ + reply_timeout_ / kBatches);
  ended_since_ = std::min(ended_since_, now_);
  // The ballot under way has lost its proposer, or may be waiting for this vote.
  const std::optional<Rank> leader = agreement_.leader();
  if (leader == departure.rank || leader == me_) {
    next_ballot_at_ = std::min(next_ballot_at_, now_ + (1 + backoff_slots()) * reply_timeout_ / 4);
  }
}

void Machine::on_no_longer_living(const Departure& departure) {
  const Rank rank = departure.rank;
  goodbyes_.erase(rank);
  channels_.stop_sending(rank);
  channels_.probe_within(2 * reply_timeout_ / kBatches);  // it may have been forwarding
  repair_at_ = std::min(repair_at_, now_ + reply_timeout_ / 4);
  if (departure.kind == Departure::kExpelled || is_reported(rank)) return report(departure);
  // Its last messages may be on their way. If it left in good order they are, so wait longer.
  unreported_.push_back(
      {departure, now_ + (departure.kind == Departure::kLeft ? failure_timeout_ : reply_timeout_)});
}

void Machine::report(const Departure& departure) {
  if (done_) return;
  const Rank rank = departure.rank;
  if (!view_.is_living(rank)) channels_.forget(rank);
  if (is_reported(rank)) return;
  reported_[static_cast<std::size_t>(rank)] = true;
  std::erase_if(accusations_,
                [&](const PendingAccusation& accusation) { return accusation.rank == rank; });
  output_.events.push_back({.kind = Event::Kind::kDeparture, .departure = departure});
}

Time Machine::report_overdue() {
  Time next = kNever;
  for (const UnreportedDeparture& pending : unreported_) {
    if (pending.due <= now_) report(pending.departure);
    if (!is_reported(pending.departure.rank)) next = std::min(next, pending.due);
  }
  std::erase_if(unreported_,
                [&](const UnreportedDeparture& one) { return is_reported(one.departure.rank); });
  return next;
}

void Machine::on_gossip(Rank from, const Gossip& gossip) {
  const bool is_trusted = view_.is_living(from);
  for (const ViewChange& change : gossip.changes) {
    if (done_) return;
    if (is_trusted && change.from == view_.number()) {
      install(change);
    } else if (const auto mine = std::ranges::find(change.removed, me_, &Departure::rank);
               mine != change.removed.end()) {
      quit(*mine);  // stopping is safe, even on the word of a removed rank
    }
  }
  if (!is_trusted) return;
  for (const Departure& departure : gossip.ended) record_end(departure);
}

void Machine::send_gossip(Gossip gossip) {
  gossip.ended = std::exchange(ends_to_gossip_, {});
  gossip_at_ = kNever;
  router_.send_to_all(
      {.kind = Packet::kGossip, .gossip = std::make_shared<Gossip>(std::move(gossip))});
}

void Machine::leave(Departure::Kind kind, std::string cause) {
  if (done_ || is_leaving()) return;
  send_batch();
  owed_goodbye_ = view_.living_but(me_);
  channels_.send(owed_goodbye_, std::make_shared<Message>(Message{Message::kGoodbye, kind, cause}));
  own_departure_ = {me_, kind, std::move(cause)};
  if (kind != Departure::kLeft) leave_by_ = now_ + std::min(kFailureNoticeLimit, failure_timeout_);
}

/// Whether a leaving node can stop waiting for `rank`. A neighbour need not acknowledge once its
/// kernel has the goodbye, even if its process is stopped. A rank whose machine has been silent for
/// the whole failure time-out is given up.
bool Machine::is_goodbye_settled(Rank rank) const {
  if (!view_.is_living(rank) || is_reported(rank) || channels_.awaited_since(rank) == kNever) {
    return true;
  }
  const Router::LinkState* link = router_.find(rank);
  if (link == nullptr) return false;
  return link->silent_since == kNever ? link->is_up : link->silent_since <= now_ - failure_timeout_;
}

/// The nodes that could have forwarded the goodbye may all have gone. A direct link to each rank
/// that lacks it shows whether that rank is stopped, cut off or gone too.
void Machine::dial_ranks_owed_goodbye() {
  for (const Rank rank : owed_goodbye_) {
    if (!is_goodbye_settled(rank)) router_.open(rank);
  }
}

/// Quits once nobody is left to wait for, and returns when to look again. Until then the node
/// forwards and votes. One silent rank is no reason to give up on another: a stopped rank that
/// missed the goodbye would later take this node for cut off, and might find no majority.
Time Machine::continue_leaving() {
  Time next = leave_by_;
  bool has_lost_a_link = false;
  for (const Router::LinkState& link : router_.links()) {
    if (link.silent_since == kNever || !view_.is_living(link.rank)) continue;
    const Time limit = link.silent_since + failure_timeout_;
    if (now_ < limit) next = std::min(next, limit);
    has_lost_a_link = has_lost_a_link || now_ >= limit;
  }
  if (has_lost_a_link) dial_ranks_owed_goodbye();
  while (!owed_goodbye_.empty() && is_goodbye_settled(owed_goodbye_.back()))
    owed_goodbye_.pop_back();
  if (owed_goodbye_.empty() || now_ >= leave_by_) quit(*own_departure_);
  return next;
}

void Machine::quit(Departure departure) {
  if (is_leaving()) {
    departure = *own_departure_;
  } else {
    output_.events.push_back({.kind = Event::Kind::kExpulsion, .departure = departure});
  }
  // Only a view expels. A neighbour that has not seen that view records an ordinary failure.
  if (departure.kind == Departure::kExpelled) departure.kind = Departure::kFailed;
  departure.abstains_from = view_.number() + (agreement_.leader() ? 1 : 0);
  ends_to_gossip_.push_back(std::move(departure));
  send_gossip({});
  done_ = true;
}

}  // namespace farside::membership
