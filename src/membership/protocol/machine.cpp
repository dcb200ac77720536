// Messages, departures and leaving. Changes of view are in changes.cpp.

#include "membership/protocol/machine.hpp"

#include <algorithm>
#include <utility>

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

/// How long a node that has failed goes on trying to say why.
constexpr Time kLongestFailing = 5s;

/// Ends come in crowds when a job finishes, so some work waits for `patience` over this.
constexpr int kBatches = 16;

/// It grows with the job, since a large one may be sharing few cores.
Time patience_of(Rank size, Time timeout) { return std::min(timeout / 16, 250ms + 5ms * size); }

}  // namespace

Machine::Machine(Rank me, Rank size, Time failure_timeout)
    : me_(me),
      timeout_(failure_timeout),
      patience_(patience_of(size, timeout_)),
      view_(size),
      router_(me, view_, now_, 2 * patience_, output_),
      channels_(me, size, router_, now_, patience_),
      agreement_(me, view_),
      reported_(static_cast<std::size_t>(size)) {}

Time Machine::tick() {
  if (done_) return kNever;
  Time next = is_leaving() ? kNever : watch_members();
  if (done_) return kNever;
  if (now_ >= held_.due) send_held();
  if (now_ >= spread_at_) spread({});
  if (now_ >= answer_at_) {
    answer_at_ = kNever;
    // A node that has begun to leave meanwhile has sent its own goodbye, which does as well.
    for (const Rank rank : std::exchange(unanswered_goodbyes_, {})) {
      if (!is_leaving()) channels_.acknowledge(rank);
    }
  }
  if (now_ >= repair_at_) {
    repair_at_ = kNever;
    router_.open_to_neighbours();
  }
  next = std::min(
      {next, held_.due, answer_at_, spread_at_, repair_at_, report_pending(), channels_.tick()});
  if (is_leaving()) next = std::min(next, keep_leaving());
  return done_ ? kNever : next;
}

void Machine::send(std::span<const Rank> to, Message message) {
  hold(to, std::move(message));
  send_held();
}

void Machine::send_soon(std::span<const Rank> to, std::string data) {
  hold(to, {.body = std::move(data)});
}

void Machine::hold(std::span<const Rank> to, Message message) {
  constexpr std::size_t kMostHeld = 64;
  if (done_ || is_leaving()) return;
  Ranks living;
  living.reserve(to.size());
  for (const Rank rank : to) {
    if (rank != me_ && view_.is_living(rank) && !is_reported(rank)) living.push_back(rank);
  }
  if (held_.due != kNever && living == held_.to && message.kind == Message::kData &&
      held_.message.earlier.size() < kMostHeld) {
    held_.message.earlier.push_back(std::exchange(held_.message.body, std::move(message.body)));
    return;
  }
  send_held();
  held_ = {std::move(living), std::move(message), now_ + patience_ / kBatches / kBatches};
}

void Machine::send_held() {
  if (std::exchange(held_.due, kNever) == kNever) return;
  std::erase_if(held_.to, [&](Rank rank) { return !view_.is_living(rank); });
  channels_.send(held_.to, std::make_shared<Message>(std::move(held_.message)));
}

bool Machine::is_running(Rank rank) {
  const Time since = channels_.awaited_since(rank);
  if (since == kNever) send({&rank, 1}, {Message::kNothing});
  return since > now_ - 3 * patience_;
}

void Machine::receive(Rank from, Packet packet) {
  if (done_) return;
  // Links go both ways. One that was expelled is called until it has read so in a greeting.
  if (view_.status(from) != View::Status::kEnded) router_.open(from);
  router_.on_heard(from);
  if (packet.kind == Packet::kPing) return router_.tell(from, {Packet::kPong});
  if (packet.kind == Packet::kPong) return;
  if (packet.kind == Packet::kNews) return hear(from, *packet.news);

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
    const Departure departure = last_word_of(from);
    learn(departure);
    return report(departure);
  }
  channels_.receive(packet, sequence, arrivals_);
  for (SharedMessage& message : arrivals_) {
    if (done_) break;
    if (message->kind == Message::kVote) {
      on_vote(from, *message->vote);
    } else if (message->kind == Message::kGoodbye) {
      on_goodbye(from, *message);
    } else if (message->kind != Message::kNothing && !is_reported(from)) {
      output_.events.push_back({Event::Kind::kMessage, from, std::move(message)});
    }
  }
  arrivals_.clear();
}

void Machine::on_connected(Rank rank) {
  if (done_) return;
  const auto news = std::make_shared<News>(News{view_.history(), view_.ended()});
  if (router_.on_connected(rank, {.kind = Packet::kNews, .news = news})) channels_.resend(rank);
}

void Machine::on_disconnected(Rank rank) {
  router_.on_disconnected(rank);
  if (is_leaving()) untold_.push_back(rank);
}

void Machine::on_silence(Rank rank, Time silence) { router_.on_silence(rank, silence); }

/// The news of a sudden end takes the route of the rank's last packets, so it arrives behind them.
/// Each of the rank's neighbours covers the recipients for which it was the first hop.
void Machine::on_ended(Rank rank) {
  if (done_) return;
  router_.forget(rank);
  if (is_reported(rank) && !view_.is_living(rank)) return;
  const Departure departure = last_word_of(rank);
  if (!is_reported(rank) && departure.is_sudden()) {
    const Ranks first_hops = view_.neighbours_of(rank);
    Packet notice = {Packet::kEnded, rank};
    for (const Rank to : view_.living_but(me_)) {
      const auto left = [&](Rank hop) { return std::pair(distance(hop, to, view_.size()), hop); };
      if (std::ranges::min(first_hops, {}, left) == me_) notice.to.push_back({to});
    }
    router_.route(std::move(notice));
  }
  learn(departure);
  report(departure);
}

/// A leaving node may have missed the rank's goodbye, so it concludes nothing for others to hear.
/// It only stops waiting, unless a broken link suggests a firewall.
void Machine::on_refused(Rank rank, bool is_certain) {
  if (done_) return;
  if (!view_.is_living(rank)) return router_.forget(rank);
  const auto is_broken = [&](const Router::Link& link) {
    return link.is_broken && !is_reported(link.rank);
  };
  if (!is_leaving()) {
    if (is_certain) learn(last_word_of(rank));
  } else if (is_certain || std::ranges::none_of(router_.links(), is_broken)) {
    channels_.stop_sending(rank);
    dial_untold();
  }
}

void Machine::on_goodbye(Rank from, const Message& goodbye) {
  const Departure departure = {from, static_cast<std::uint8_t>(goodbye.number), goodbye.body};
  if (view_.is_living(from)) goodbyes_.emplace(from, departure);
  unanswered_goodbyes_.push_back(from);
  answer_at_ = std::min(answer_at_, now_ + patience_ / kBatches);
  report(departure);
}

Departure Machine::last_word_of(Rank rank) const {
  if (const auto said = goodbyes_.find(rank); said != goodbyes_.end()) return said->second;
  if (!view_.is_living(rank)) {
    for (const Pending& pending : pending_) {
      if (pending.departure.rank == rank) return pending.departure;
    }
  }
  return {rank, Departure::kFailed, "its process ended without leaving the job"};
}

void Machine::learn(const Departure& departure) {
  if (done_ || !view_.is_living(departure.rank)) return;
  if (departure.rank == me_) {
    return quit({me_, Departure::kExpelled, "the others took a closed connection for its end"});
  }
  view_.mark_ended(departure);
  router_.forget(departure.rank);
  on_gone(departure);
  unspread_.push_back(departure);
  spread_at_ = std::min(spread_at_, now_ + patience_ / kBatches);
  ended_since_ = std::min(ended_since_, now_);
  // The ballot under way has lost its proposer, or may be waiting for this vote.
  const std::optional<Rank> leader = agreement_.leader();
  if (leader == departure.rank || leader == me_) {
    held_until_ = std::min(held_until_, now_ + (1 + seniority()) * patience_ / 4);
  }
}

/// The rank has stopped being a living member.
void Machine::on_gone(const Departure& departure) {
  const Rank rank = departure.rank;
  goodbyes_.erase(rank);
  channels_.stop_sending(rank);
  channels_.probe_within(2 * patience_ / kBatches);  // it may have been forwarding
  repair_at_ = std::min(repair_at_, now_ + patience_ / 4);
  if (departure.kind == Departure::kExpelled || is_reported(rank)) return report(departure);
  // Its last messages may be on their way. After a goodbye they surely are, and nothing is urgent.
  pending_.push_back(
      {departure, now_ + (departure.kind == Departure::kLeft ? timeout_ : patience_)});
}

void Machine::report(const Departure& departure) {
  if (done_) return;
  const Rank rank = departure.rank;
  if (!view_.is_living(rank)) channels_.forget(rank);
  if (is_reported(rank)) return;
  reported_[static_cast<std::size_t>(rank)] = true;
  std::erase_if(complaints_, [&](const Complaint& complaint) { return complaint.rank == rank; });
  output_.events.push_back({.kind = Event::Kind::kDeparture, .departure = departure});
}

Time Machine::report_pending() {
  Time next = kNever;
  for (const Pending& pending : pending_) {
    if (pending.due <= now_) report(pending.departure);
    if (!is_reported(pending.departure.rank)) next = std::min(next, pending.due);
  }
  std::erase_if(pending_, [&](const Pending& one) { return is_reported(one.departure.rank); });
  return next;
}

void Machine::hear(Rank from, const News& news) {
  const bool is_believed = view_.is_living(from);
  for (const Change& change : news.changes) {
    if (done_) return;
    if (is_believed && change.from == view_.number()) {
      install(change);
    } else if (const auto mine = std::ranges::find(change.removed, me_, &Departure::rank);
               mine != change.removed.end()) {
      quit(*mine);  // to stop is always safe
    }
  }
  if (!is_believed) return;
  for (const Departure& departure : news.ended) learn(departure);
}

void Machine::spread(News news) {
  news.ended = std::exchange(unspread_, {});
  spread_at_ = kNever;
  router_.tell_all({.kind = Packet::kNews, .news = std::make_shared<News>(std::move(news))});
}

void Machine::leave(Departure::Kind kind, std::string cause) {
  if (done_ || is_leaving()) return;
  send_held();
  untold_ = view_.living_but(me_);
  channels_.send(untold_, std::make_shared<Message>(Message{Message::kGoodbye, kind, cause}));
  farewell_ = {me_, kind, std::move(cause)};
  if (kind != Departure::kLeft) leave_by_ = now_ + std::min(kLongestFailing, timeout_);
}

/// Whether a leaving node can stop waiting for `rank`. A neighbour need not acknowledge, since its
/// kernel keeps what was sent even if its process is stopped. A rank whose host has been silent for
/// the whole failure time-out is given up.
bool Machine::is_told(Rank rank) const {
  if (!view_.is_living(rank) || is_reported(rank) || channels_.awaited_since(rank) == kNever) {
    return true;
  }
  const Router::Link* link = router_.find(rank);
  if (link == nullptr) return false;
  return link->silent_since == kNever ? link->is_up : link->silent_since <= now_ - timeout_;
}

/// The nodes that could have forwarded the goodbye may all have gone. A direct link to each rank
/// that lacks it shows whether that rank is stopped, cut off or gone too.
void Machine::dial_untold() {
  for (const Rank rank : untold_) {
    if (!is_told(rank)) router_.open(rank);
  }
}

/// Quits once nobody is left to wait for, and returns when to look again. Until then the node
/// forwards and votes. One silent rank is no reason to give up on another: a stopped rank that
/// missed the goodbye would later take this node for cut off, and might find no majority.
Time Machine::keep_leaving() {
  Time next = leave_by_;
  bool has_lost_a_link = false;
  for (const Router::Link& link : router_.links()) {
    if (link.silent_since == kNever || !view_.is_living(link.rank)) continue;
    const Time limit = link.silent_since + timeout_;
    if (now_ < limit) next = std::min(next, limit);
    has_lost_a_link = has_lost_a_link || now_ >= limit;
  }
  if (has_lost_a_link) dial_untold();
  while (!untold_.empty() && is_told(untold_.back())) untold_.pop_back();
  if (untold_.empty() || now_ >= leave_by_) quit(*farewell_);
  return next;
}

void Machine::quit(Departure departure) {
  if (is_leaving()) {
    departure = *farewell_;
  } else {
    output_.events.push_back({.kind = Event::Kind::kExpulsion, .departure = departure});
  }
  // Whoever has not heard the cause from a view is to take it for an ordinary failure.
  if (departure.kind == Departure::kExpelled) departure.kind = Departure::kFailed;
  departure.abstains_from = view_.number() + (agreement_.leader() ? 1 : 0);
  unspread_.push_back(std::move(departure));
  spread({});
  done_ = true;
}

}  // namespace farside::membership
