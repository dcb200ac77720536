#include "membership/meeting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranks.hpp"

namespace farside::membership {
namespace {

constexpr Rank kNobody = -1;

/// A node that is gone without a word may have given up because of another: wait for word of that.
constexpr auto kWaitForWord = std::chrono::seconds(1);
/// The same for a caller that hangs up. It is less than a launcher gives the survivors to report.
constexpr auto kWaitForAlibi = std::chrono::milliseconds(500);

constexpr const char* kEnded = "its process ended while the job was starting";

Rank parent_of(Rank rank) { return (rank - 1) / 2; }

}  // namespace

Meeting::Meeting(const Invitation& invitation, Venue venue)
    : me_(invitation),
      credentials_{{me_.job, me_.size, me_.terms, me_.rank, me_.card}, me_.secret},
      deadline_(venue.deadline),
      members_(static_cast<std::size_t>(me_.size)),
      table_(std::move(venue.table)),
      launched_(table_.size() == members_.size()) {
  table_.resize(members_.size());
  member(me_.rank).card = me_.card;
  if (venue.listener) listen(std::move(venue.listener));
  if (me_.rank != 0) calls_.try_emplace(0, 0, row(0), credentials_, poller_);
  if (launched_) adopt_table();
}

Roster Meeting::hold() && try {
  const auto serve_until = [&](auto done) {
    while (!done()) {
      for (const Poller::Event event : poller_.wait_until(keep_time())) handle(event);
    }
  };
  serve_until([&] { return has_table_ && linked_ == me_.size - 1; });
  reception_.reset();  // first, so that no peer's next job can reach it
  tell_all({Frame::Kind::kReady});
  is_ready_ = true;
  for (const Member& other : members_) {
    if (is_for_the_mesh(other)) poller_.forget(other.link.fd());
  }
  serve_until([&] { return ready_ == me_.size - 1; });
  return roster();
} catch (const Error& error) {
  if (!gave_up_) {
    tell_all({Frame::Kind::kGaveUp, static_cast<std::uint64_t>(me_.rank), error.what()});
  }
  throw;
}

void Meeting::listen(base::Descriptor listener) {
  reception_.emplace(std::move(listener), credentials_, poller_, [this](Rank caller) {
    return caller != 0 && (me_.rank == 0 || caller < me_.rank) && !member(caller).link;
  });
}

/// Does what is due, and returns when more will be.
Clock::time_point Meeting::keep_time() {
  if (suspect_ && Clock::now() >= suspect_->blamed_at) give_up(suspect_->rank, kEnded);
  if (Clock::now() >= deadline_) {
    const auto waited = static_cast<std::uint64_t>(me_.timeout.count());
    if (has_table_ || !member(0).link || asked_who_is_missing_) time_out(waited);
    send(0, {Frame::Kind::kTimeUp, waited});
    asked_who_is_missing_ = true;
    deadline_ = Clock::now() + kWaitForWord;
  }
  Clock::time_point next = reception_ ? std::min(deadline_, reception_->tidy()) : deadline_;
  if (suspect_) next = std::min(next, suspect_->blamed_at);
  for (auto& [callee, call] : calls_) {
    next = std::min(next, call.pursue());
    if (has_table_ && call.unattended_for() > kWaitForWord) {
      give_up(callee, fmt::format("it has ended while the job was starting, or a firewall is in "
                                  "the way ({})",
                                  call.trouble()));
    }
  }
  return next;
}

void Meeting::handle(Poller::Event event) {
  std::optional<Acquaintance> met;
  const auto rank = static_cast<Rank>(event.tag);
  if (event.tag < 0) {
    if (reception_) met = reception_->hear(event.tag);
  } else if (const auto call = calls_.find(rank); call != calls_.end()) {
    met = call->second.hear();
    if (met) calls_.erase(call);
  } else if (Link& link = member(rank).link; link) {
    if (event.writable && link.flush()) poller_.watch_output(link.fd(), rank, false);
    hear(rank);
  }
  if (met) welcome(std::move(*met));
}

void Meeting::welcome(Acquaintance acquaintance) {
  const Rank rank = acquaintance.peer.rank;
  Member& met = member(rank) = {std::move(acquaintance.link), std::move(acquaintance.peer.card)};
  met.knows_me = rank == 0 || (me_.rank != 0 && rank > me_.rank);  // this node called it
  ++linked_;
  poller_.watch(met.link.fd(), rank);
  if (rank == 0 && !launched_) {
    if (!reception_) {
      base::Descriptor listener =
          listen_at(Address::near_end(met.link.fd()).with_port(0), me_.secret);
      if (!listener) base::throw_system_error("listen for the other nodes");
      listen(std::move(listener));
    }
    if (reception_) send(0, {Frame::Kind::kPlace, 0, reception_->address().place()});
  }
  if (has_table_) pass_table_to(rank);
  hear(rank);  // the handshake may have read ahead
}

/// A ready peer may still give up, so it is heard until its link is the mesh's.
void Meeting::hear(Rank from) {
  Member& sender = member(from);
  if (is_for_the_mesh(sender)) return;
  const bool open = sender.link.receive();
  while (const std::optional<std::string> bytes = sender.link.next()) {
    sender.knows_me = true;
    dispatch(from, Frame::parse(*bytes));
    if (is_for_the_mesh(sender)) return poller_.forget(sender.link.fd());
  }
  if (!open) on_hang_up(from);
}

void Meeting::on_hang_up(Rank from) {
  if (member(from).knows_me) give_up(from, kEnded);
  poller_.forget(member(from).link.fd());
  if (suspect_) return;
  suspect_ = {from, std::min(Clock::now() + kWaitForAlibi, deadline_)};
  for (Rank rank = 0; is_ready_ && rank < me_.size; ++rank) {
    if (!member(rank).ready) continue;
    poller_.watch(member(rank).link.fd(), rank);  // the word may come from it
    hear(rank);
  }
}

void Meeting::dispatch(Rank from, const Frame& frame) {
  switch (frame.kind) {
    case Frame::Kind::kPlace:
      row(from) = frame.body;
      if (++placed_ == me_.size - 1) adopt_table();
      return;
    case Frame::Kind::kTable:
      table_ = parse_table(frame.body, me_.size);
      return adopt_table();
    case Frame::Kind::kTimeUp:
      time_out(frame.number);
    case Frame::Kind::kReady:
      member(from).ready = true;
      ++ready_;
      return;
    case Frame::Kind::kGaveUp: {
      const Rank culprit = frame.number < members_.size() ? Rank(frame.number) : kNobody;
      if (culprit == me_.rank) give_up(from, fmt::format("it says of this node: {}", frame.body));
      give_up(culprit, std::string(frame.body));
    }
    default:
      if (suspect_) give_up(suspect_->rank, kEnded);  // the sender has started without it
      give_up(from, "it sent a control message before the job had started");
  }
}

void Meeting::adopt_table() {
  has_table_ = true;
  for (Rank rank = me_.rank + 1; rank < me_.size; ++rank) {
    if (me_.rank == 0) {
      pass_table_to(rank);
    } else {
      calls_.try_emplace(rank, rank, row(rank), credentials_, poller_);
    }
  }
}

void Meeting::pass_table_to(Rank rank) {
  if (launched_ || rank == 0 || parent_of(rank) != me_.rank) return;
  send(rank, {Frame::Kind::kTable, 0, format_table(table_)});
}

void Meeting::send(Rank to, const Frame& frame) {
  Link& link = member(to).link;
  if (link && !link.send(frame.bytes())) poller_.watch_output(link.fd(), to, true);
}

void Meeting::tell_all(const Frame& frame) {
  for (Rank to = 0; to < me_.size; ++to) send(to, frame);
}

void Meeting::time_out(std::uint64_t after_ms) {
  // Until the table comes, only rank 0 knows who is missing.
  const Rank known = has_table_ || me_.rank == 0 ? me_.size : 1;
  const auto those = [&](auto lacks) {
    Ranks ranks;
    for (Rank rank = 0; rank < known; ++rank) {
      if (rank != me_.rank && lacks(rank)) ranks.push_back(rank);
    }
    return ranks;
  };
  Ranks absent = those([&](Rank rank) { return !member(rank).link || row(rank).empty(); });
  if (absent.empty()) absent = those([&](Rank rank) { return !member(rank).ready; });
  std::string clue;
  if (!calls_.empty()) {
    clue = fmt::format(" (rank {} is {})", me_.rank, calls_.begin()->second.trouble());
  } else if (reception_ && reception_->address().is_ip()) {
    clue = fmt::format(" (rank {} listens at {})", me_.rank, reception_->address().place());
  }
  give_up(kNobody, fmt::format("{} did not join {} within {} ms{}; start all {} nodes, or raise "
                               "JobOptions::join_timeout",
                               base::format_ranks(absent),
                               me_.job.empty() ? "the job" : fmt::format("job \"{}\"", me_.job),
                               after_ms, clue, me_.size));
}

void Meeting::give_up(Rank culprit, const std::string& cause) {
  gave_up_ = true;
  tell_all({Frame::Kind::kGaveUp, static_cast<std::uint64_t>(culprit), cause});
  if (culprit == kNobody) throw Error(cause);
  throw PeerError(culprit, cause);
}

Roster Meeting::roster() {
  Roster roster = {.rank = me_.rank, .links = {}};
  roster.failure_timeout = me_.failure_timeout;
  for (Member& each : members_) {
    roster.links.push_back(std::move(each.link));
    roster.cards.push_back(std::move(each.card));
  }
  // An address that has carried a connection to another machine is known to work.
  auto sample = std::ranges::find_if(roster.links, [](Link& link) { return is_remote(link.fd()); });
  if (sample == roster.links.end()) sample = roster.links.begin() + (me_.rank == 0 ? 1 : 0);
  if (const Address mine = Address::near_end(sample->fd()); mine.is_ip()) {
    roster.address = mine.host();
  }
  return roster;
}

}  // namespace farside::membership
