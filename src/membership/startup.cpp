#include "membership/startup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/ranks.hpp"
#include "membership/protocol/view.hpp"

namespace farside::membership {
namespace {

constexpr Rank kNobody = -1;

/// How long a node waits for word of what is going on, before it draws its own conclusion.
constexpr auto kWaitForWord = std::chrono::seconds(1);

/// In the tree down which the table comes: its lowest neighbour.
Rank parent_of(Rank rank, Rank size) { return std::ranges::min(View(size).neighbours_of(rank)); }

/// An address at which another machine has reached this one is known to work.
std::optional<std::string> address_among(const std::map<Rank, Link>& inbound) {
  auto sample =
      std::ranges::find_if(inbound, [](const auto& each) { return is_remote(each.second.fd()); });
  if (sample == inbound.end()) sample = inbound.begin();
  const Address mine = Address::near_end(sample->second.fd());
  return mine.is_ip() ? std::optional(mine.host()) : std::nullopt;
}

}  // namespace

Startup::Startup(const Invitation& invitation, Plan plan)
    : me_(invitation),
      plan_(std::move(plan)),
      roster_{.rank = me_.rank,
              .size = me_.size,
              .failure_timeout = me_.failure_timeout,
              .credentials = {{me_.job, me_.size, me_.terms, me_.rank, me_.card}, me_.secret},
              .listeners = std::move(plan_.listeners)},
      neighbours_(View(me_.size).neighbours_of(me_.rank)) {
  if (me_.rank != 0) {
    calls_.try_emplace(tag(kCheckIn, 0), 0, plan_.rendezvous, roster_.credentials, poller_,
                       tag(kCheckIn, 0));
    return;
  }
  roster_.credentials.me.instance = new_token();
  table_.places.resize(static_cast<std::size_t>(me_.size), own_place());
  table_.cards.resize(static_cast<std::size_t>(me_.size), me_.card);
  listen();
}

Roster Startup::run() && try {
  while (!has_started_) {
    for (const Poller::Event event : poller_.wait_until(keep_time())) {
      if (!has_started_) handle(event);
    }
  }
  reception_.reset();
  // The rendezvous stays open only to tell a node that was started again why it cannot join.
  if (me_.is_launched) roster_.listeners.resize(1);
  if (me_.rank == 0) tell_all({Frame::kReady});
  roster_.address = address_among(roster_.inbound).value_or(roster_.address);
  roster_.cards = std::move(table_.cards);
  return std::move(roster_);
} catch (const Error& error) {
  if (!has_given_up_) tell_all({Frame::kGaveUp, me_.rank, error.what()});
  throw;
}

std::string Startup::own_place() const {
  return Address::near_end(roster_.listeners.front().get()).place();
}

void Startup::listen() {
  reception_.emplace(roster_.listeners, roster_.credentials, poller_,
                     [this](const Introduction& caller) { return judge(caller); });
}

std::optional<Objection> Startup::judge(const Introduction& caller) const {
  if (caller.instance != 0) return std::nullopt;
  if (me_.rank == 0 && caller.rank != 0 && !check_ins_.contains(caller.rank)) return std::nullopt;
  return Objection{
      fmt::format("the job has a rank {} already; give each node its own rank", caller.rank),
      Objection::kUnwanted};
}

/// Does what is due, and returns when more will be.
Clock::time_point Startup::keep_time() {
  if (Clock::now() >= plan_.deadline) {
    if (me_.rank == 0 || !calls_.empty() || std::exchange(has_asked_who_is_missing_, true)) {
      time_out(me_.timeout.count());
    }
    tell_all({Frame::kTimeUp, me_.timeout.count()});
    plan_.deadline = Clock::now() + kWaitForWord;
  }
  Clock::time_point next =
      std::min(plan_.deadline, reception_ ? reception_->tidy() : plan_.deadline);
  for (auto& [its_tag, call] : calls_) {
    next = std::min(next, call.pursue());
    if (!has_table_) next = std::min(next, mind_earlier_job(call));
    if (has_table_ && call.unattended_for() > kWaitForWord) {
      give_up(
          static_cast<Rank>(its_tag % me_.size),
          fmt::format("it has ended while the job was starting, or a firewall is in the way ({})",
                      call.trouble()));
    }
  }
  return next;
}

/// A program may run one job after another, so rank 0 gets a moment to end the one that it is in.
Clock::time_point Startup::mind_earlier_job(const Call& call) {
  const std::optional<Objection>& objection = call.postponement();
  if (!objection || me_.is_launched) {
    postponed_since_.reset();
    return Clock::time_point::max();
  }
  if (!postponed_since_) postponed_since_ = Clock::now();
  if (Clock::now() < *postponed_since_ + kWaitForWord) return *postponed_since_ + kWaitForWord;
  if (objection->kind == Objection::kBusy) {
    throw UsageError(fmt::format("cannot join rank 0: {}", objection->reason));
  }
  if (!std::exchange(has_told_of_postponement_, true)) {
    const std::string line = fmt::format("farside: rank {}: waiting for the next job at {}: {}\n",
                                         me_.rank, plan_.rendezvous, objection->reason);
    std::fputs(line.c_str(), stderr);
  }
  return Clock::time_point::max();
}

void Startup::handle(Poller::Event event) {
  const auto rank = static_cast<Rank>(event.tag % me_.size);
  const auto role = event.tag / me_.size;
  if (event.tag < 0) {
    std::optional<Acquaintance> caller = reception_->hear(event.tag);
    if (!reception_->mismatch().empty()) throw UsageError(reception_->mismatch());
    if (caller) on_accepted(std::move(*caller));
  } else if (const auto call = calls_.find(event.tag); call != calls_.end()) {
    std::optional<Acquaintance> callee = call->second.hear();
    if (!callee) return;
    calls_.erase(call);
    role == kCheckIn ? on_checked_in(std::move(*callee)) : on_linked(std::move(*callee));
  } else if (role == kCheckIn) {
    Link& link = check_ins_.at(rank).link;
    if (event.writable && link.flush()) poller_.watch_output(link.fd(), event.tag, false);
    hear_check_in(rank);
  } else if (role == kOutbound) {
    if (Link& link = roster_.outbound.at(rank); link.flush()) poller_.forget(link.fd());
  } else {
    hear_parent(rank);
  }
  report_if_ready();
}

void Startup::on_accepted(Acquaintance caller) {
  const Rank rank = caller.peer.rank;
  if (caller.peer.instance == 0) {
    table_.cards[static_cast<std::size_t>(rank)] = std::move(caller.peer.card);
    poller_.watch(caller.link.fd(), tag(kCheckIn, rank));
    check_ins_[rank].link = std::move(caller.link);
    return;
  }
  if (!has_table_ && rank == parent_of(me_.rank, me_.size)) {
    poller_.watch(caller.link.fd(), tag(kInbound, rank));
  }
  roster_.inbound[rank] = std::move(caller.link);
}

void Startup::on_checked_in(Acquaintance rank_0) {
  roster_.credentials.me.instance = rank_0.peer.instance;
  roster_.credentials.me.card.clear();
  Link& link = check_ins_[0].link = std::move(rank_0.link);
  poller_.watch(link.fd(), tag(kCheckIn, 0));
  if (const Address far = Address::far_end(link.fd()); far.is_ip()) plan_.rendezvous = far.place();
  if (roster_.listeners.empty()) {
    Socket listener = listen_at(Address::near_end(link.fd()).with_port(0), me_.secret);
    if (!listener) base::throw_system_error("listen for the other nodes");
    roster_.listeners.push_back(std::move(listener));
  }
  listen();
  tell_all({Frame::kPlace, 0, own_place()});
  hear_check_in(0);  // the handshake may have read ahead
}

void Startup::on_linked(Acquaintance neighbour) {
  const Rank rank = neighbour.peer.rank;
  Link& link = roster_.outbound[rank] = std::move(neighbour.link);
  if (rank == 0 || parent_of(rank, me_.size) != me_.rank) return;
  poller_.watch(link.fd(), tag(kOutbound, rank));
  send(link, tag(kOutbound, rank), {Frame::kTable, 0, table_.bytes()});
}

void Startup::hear_check_in(Rank from) {
  Link& link = check_ins_.at(from).link;
  const Link::Input input = link.receive();
  while (const std::optional<std::string_view> bytes = link.next()) {
    dispatch(from, Frame::parse(*bytes));
  }
  if (input >= Link::Input::kClosed && !has_started_) {
    give_up(from, "its process ended while the job was starting");
  }
}

/// If the parent hangs up, rank 0 says why.
void Startup::hear_parent(Rank from) {
  Link& link = roster_.inbound.at(from);
  if (link.receive() >= Link::Input::kClosed) poller_.forget(link.fd());
  const std::optional<std::string_view> bytes = link.next();
  if (!bytes) return;
  poller_.forget(link.fd());
  table_ = Table::parse(Frame::parse(*bytes).body, me_.size);
  adopt_table();
}

void Startup::dispatch(Rank from, const Frame& frame) {
  CheckIn& sender = check_ins_.at(from);
  if (frame.kind == Frame::kGaveUp) {
    const bool is_rank = frame.number >= 0 && frame.number < me_.size;
    const Rank culprit = is_rank ? static_cast<Rank>(frame.number) : kNobody;
    if (culprit == me_.rank) give_up(from, fmt::format("it says of this node: {}", frame.body));
    give_up(culprit, frame.body);
  } else if (frame.kind == Frame::kReady && !std::exchange(sender.is_ready, true)) {
    ++ready_;
    has_started_ = me_.rank != 0 && is_ready_;
  } else if (frame.kind == Frame::kTimeUp) {
    time_out(frame.number);
  } else if (frame.kind == Frame::kPlace && me_.rank == 0 &&
             !std::exchange(sender.is_placed, true)) {
    table_.places[static_cast<std::size_t>(from)] = frame.body;
    if (++placed_ == me_.size - 1) adopt_table();
  } else {
    give_up(from, "it sent a control message out of turn");
  }
}

void Startup::adopt_table() {
  has_table_ = true;
  roster_.places = plan_.places.empty() ? table_.places : plan_.places;
  // The address at which rank 0 listens may be one that is forwarded to it.
  if (!plan_.rendezvous.starts_with('@')) roster_.places[0] = plan_.rendezvous;
  for (const Rank rank : neighbours_) {
    calls_.try_emplace(tag(kOutbound, rank), rank, roster_.places[static_cast<std::size_t>(rank)],
                       roster_.credentials, poller_, tag(kOutbound, rank));
  }
}

void Startup::report_if_ready() {
  if (std::min(roster_.outbound.size(), roster_.inbound.size()) < neighbours_.size()) return;
  if (me_.rank == 0) {
    has_started_ = ready_ == me_.size - 1;
  } else if (!std::exchange(is_ready_, true)) {
    tell_all({Frame::kReady});
  }
}

void Startup::send(Link& link, std::int64_t its_tag, const Frame& frame) {
  if (!link.send(frame.bytes())) poller_.watch_output(link.fd(), its_tag, true);
}

void Startup::tell_all(const Frame& frame) {
  for (auto& [rank, check_in] : check_ins_) send(check_in.link, tag(kCheckIn, rank), frame);
}

void Startup::time_out(std::int64_t after_ms) {
  Ranks absent;
  for (const auto& [its_tag, call] : calls_)
    absent.push_back(static_cast<Rank>(its_tag % me_.size));
  if (absent.empty() && me_.rank != 0) absent = {0};
  if (absent.empty()) {
    for (Rank rank = 1; rank < me_.size; ++rank) {
      const CheckIn& its = check_ins_[rank];
      if (!(has_table_ ? its.is_ready : its.is_placed)) absent.push_back(rank);
    }
  }
  std::string clue;
  if (!calls_.empty()) {
    clue = fmt::format(" (rank {} is {})", me_.rank, calls_.begin()->second.trouble());
  } else if (!own_place().starts_with('@')) {
    clue = fmt::format(" (rank {} listens at {})", me_.rank, own_place());
  }
  give_up(kNobody, fmt::format("{} did not join {} within {} ms{}; start all {} nodes, or raise "
                               "JobOptions::join_timeout",
                               base::format_ranks(absent),
                               me_.job.empty() ? "the job" : fmt::format("job \"{}\"", me_.job),
                               after_ms, clue, me_.size));
}

void Startup::give_up(Rank culprit, const std::string& cause) {
  has_given_up_ = true;
  tell_all({Frame::kGaveUp, culprit, cause});
  if (culprit == kNobody) throw Error(cause);
  throw PeerError(culprit, cause);
}

}  // namespace farside::membership
