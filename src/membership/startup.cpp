#include "membership/startup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/text.hpp"
#include "membership/protocol/view.hpp"

namespace farside::membership {
namespace {

constexpr Rank kNobody = -1;

/// How long a node waits to be told why the start is held up, before it gives a cause of its own.
constexpr auto kWaitForCause = std::chrono::seconds(1);

/// The table comes down a tree in which each node's parent is its lowest neighbour.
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

Startup::Startup(const JoinRequest& request, Plan plan)
    : me_(request),
      plan_(std::move(plan)),
      joined_{
          .rank = me_.rank,
          .size = me_.size,
          .failure_timeout = me_.failure_timeout,
          .credentials = {{me_.job, me_.size, me_.settings, me_.rank, me_.node_info}, me_.secret},
          .listeners = std::move(plan_.listeners)},
      neighbours_(View(me_.size).neighbours_of(me_.rank)) {
  if (me_.rank != 0) {
    dial(kCheckIn, 0, plan_.rendezvous);
    return;
  }
  joined_.credentials.me.run_id = new_token();
  table_.addresses.resize(static_cast<std::size_t>(me_.size), own_address());
  table_.node_infos.resize(static_cast<std::size_t>(me_.size), me_.node_info);
  listen();
}

JoinResult Startup::run() && try {
  while (!has_started_) {
    for (const Poller::Event event : poller_.wait_until(run_timers())) {
      if (!has_started_) handle(event);
    }
  }
  acceptor_.reset();
  // The rendezvous stays open only to tell a node that was started again why it cannot join.
  if (me_.is_launched) joined_.listeners.resize(1);
  if (me_.rank == 0) send_to_check_ins({StartupMessage::kReady});
  joined_.address = address_among(joined_.inbound).value_or(joined_.address);
  joined_.node_infos = std::move(table_.node_infos);
  return std::move(joined_);
} catch (const Error& error) {
  if (!has_given_up_) send_to_check_ins({StartupMessage::kGaveUp, me_.rank, error.what()});
  throw;
}

std::string Startup::own_address() const {
  return Address::near_end(joined_.listeners.front().get()).to_string();
}

void Startup::dial(Role role, Rank rank, const std::string& addresses) {
  const std::int64_t its_tag = tag(role, rank);
  dialers_.try_emplace(its_tag, rank, addresses, joined_.credentials, poller_, its_tag);
}

void Startup::listen() {
  acceptor_.emplace(joined_.listeners, joined_.credentials, poller_,
                    [this](const Identity& caller) { return check_caller(caller); });
}

/// A caller with a run id is a neighbour that has checked in already. Any other wants to check in.
std::optional<Rejection> Startup::check_caller(const Identity& caller) const {
  if (caller.run_id != 0) return std::nullopt;
  if (me_.rank == 0 && caller.rank != 0 && !check_ins_.contains(caller.rank)) return std::nullopt;
  return Rejection{
      fmt::format("the job has a rank {} already; give each node its own rank", caller.rank),
      Rejection::kUnwanted};
}

/// Does what is due, and returns when to run again.
Clock::time_point Startup::run_timers() {
  if (Clock::now() >= plan_.deadline) {
    if (me_.rank == 0 || !dialers_.empty() || std::exchange(has_asked_who_is_missing_, true)) {
      time_out(me_.timeout.count());
    }
    send_to_check_ins({StartupMessage::kTimeUp, me_.timeout.count()});
    plan_.deadline = Clock::now() + kWaitForCause;
  }
  Clock::time_point next =
      std::min(plan_.deadline, acceptor_ ? acceptor_->drop_overdue() : plan_.deadline);
  for (auto& [its_tag, dialer] : dialers_) {
    next = std::min(next, dialer.advance());
    if (!has_table_) next = std::min(next, wait_for_earlier_job(dialer));
    if (has_table_ && dialer.refused_for() > kWaitForCause) {
      give_up(
          static_cast<Rank>(its_tag % me_.size),
          fmt::format("it has ended while the job was starting, or a firewall is in the way ({})",
                      dialer.last_error()));
    }
  }
  return next;
}

/// A program may run one job after another, so rank 0 gets a moment to end the one that it is in.
Clock::time_point Startup::wait_for_earlier_job(const Dialer& dialer) {
  const std::optional<Rejection>& rejection = dialer.busy_reason();
  if (!rejection || me_.is_launched) {
    busy_since_.reset();
    return Clock::time_point::max();
  }
  if (!busy_since_) busy_since_ = Clock::now();
  if (Clock::now() < *busy_since_ + kWaitForCause) return *busy_since_ + kWaitForCause;
  if (rejection->kind == Rejection::kBusy) {
    throw UsageError(fmt::format("cannot join rank 0: {}", rejection->reason));
  }
  if (!std::exchange(has_printed_wait_, true)) {
    const std::string line = fmt::format("farside: rank {}: waiting for the next job at {}: {}\n",
                                         me_.rank, plan_.rendezvous, rejection->reason);
    std::fputs(line.c_str(), stderr);
  }
  return Clock::time_point::max();
}

void Startup::handle(Poller::Event event) {
  const auto rank = static_cast<Rank>(event.tag % me_.size);
  const auto role = event.tag / me_.size;
  if (event.tag < 0) {
    std::optional<PeerLink> caller = acceptor_->receive(event.tag);
    if (!acceptor_->mismatch().empty()) throw UsageError(acceptor_->mismatch());
    if (caller) on_accepted(std::move(*caller));
  } else if (const auto dialer = dialers_.find(event.tag); dialer != dialers_.end()) {
    std::optional<PeerLink> callee = dialer->second.receive();
    if (!callee) return;
    dialers_.erase(dialer);
    role == kCheckIn ? on_checked_in(std::move(*callee)) : on_linked(std::move(*callee));
  } else if (role == kCheckIn) {
    Link& link = check_ins_.at(rank).link;
    if (event.writable && link.flush()) poller_.watch_output(link.fd(), event.tag, false);
    read_check_in(rank);
  } else if (role == kOutbound) {
    if (Link& link = joined_.outbound.at(rank); link.flush()) poller_.forget(link.fd());
  } else {
    read_parent(rank);
  }
  report_if_ready();
}

void Startup::on_accepted(PeerLink caller) {
  const Rank rank = caller.peer.rank;
  if (caller.peer.run_id == 0) {
    table_.node_infos[static_cast<std::size_t>(rank)] = std::move(caller.peer.node_info);
    poller_.watch(caller.link.fd(), tag(kCheckIn, rank));
    check_ins_[rank].link = std::move(caller.link);
    return;
  }
  if (!has_table_ && rank == parent_of(me_.rank, me_.size)) {
    poller_.watch(caller.link.fd(), tag(kInbound, rank));
  }
  joined_.inbound[rank] = std::move(caller.link);
}

void Startup::on_checked_in(PeerLink rank_0) {
  joined_.credentials.me.run_id = rank_0.peer.run_id;
  joined_.credentials.me.node_info.clear();
  Link& link = check_ins_[0].link = std::move(rank_0.link);
  poller_.watch(link.fd(), tag(kCheckIn, 0));
  const Address far = Address::far_end(link.fd());
  if (far.is_ip()) plan_.rendezvous = far.to_string();
  if (joined_.listeners.empty()) {
    Socket listener = listen_at(Address::near_end(link.fd()).with_port(0), me_.secret);
    if (!listener) base::throw_system_error("listen for the other nodes");
    joined_.listeners.push_back(std::move(listener));
  }
  listen();
  send_to_check_ins({StartupMessage::kAddress, 0, own_address()});
  read_check_in(0);  // the handshake may have read ahead
}

void Startup::on_linked(PeerLink neighbour) {
  const Rank rank = neighbour.peer.rank;
  Link& link = joined_.outbound[rank] = std::move(neighbour.link);
  if (rank == 0 || parent_of(rank, me_.size) != me_.rank) return;
  poller_.watch(link.fd(), tag(kOutbound, rank));
  send(link, tag(kOutbound, rank), {StartupMessage::kTable, 0, table_.bytes()});
}

void Startup::read_check_in(Rank from) {
  Link& link = check_ins_.at(from).link;
  const Link::Input input = link.receive();
  while (const std::optional<std::string_view> bytes = link.next()) {
    dispatch(from, StartupMessage::parse(*bytes));
  }
  if (input >= Link::Input::kClosed && !has_started_) {
    give_up(from, "its process ended while the job was starting");
  }
}

/// Reads the table from the parent. If the parent disconnects, rank 0 says why.
void Startup::read_parent(Rank from) {
  Link& link = joined_.inbound.at(from);
  if (link.receive() >= Link::Input::kClosed) poller_.forget(link.fd());
  const std::optional<std::string_view> bytes = link.next();
  if (!bytes) return;
  poller_.forget(link.fd());
  table_ = NodeTable::parse(StartupMessage::parse(*bytes).body, me_.size);
  adopt_table();
}

void Startup::dispatch(Rank from, const StartupMessage& message) {
  CheckIn& sender = check_ins_.at(from);
  if (message.kind == StartupMessage::kGaveUp) {
    const bool is_rank = message.number >= 0 && message.number < me_.size;
    const Rank culprit = is_rank ? static_cast<Rank>(message.number) : kNobody;
    if (culprit == me_.rank) give_up(from, fmt::format("it says of this node: {}", message.body));
    give_up(culprit, message.body);
  } else if (message.kind == StartupMessage::kReady && !std::exchange(sender.is_ready, true)) {
    ++ready_;
    has_started_ = me_.rank != 0 && is_ready_;
  } else if (message.kind == StartupMessage::kTimeUp) {
    time_out(message.number);
  } else if (message.kind == StartupMessage::kAddress && me_.rank == 0 &&
             !std::exchange(sender.has_address, true)) {
    table_.addresses[static_cast<std::size_t>(from)] = message.body;
    if (++addresses_known_ == me_.size - 1) adopt_table();
  } else {
    give_up(from, "it sent a control message out of turn");
  }
}

void Startup::adopt_table() {
  has_table_ = true;
  joined_.addresses = plan_.addresses.empty() ? table_.addresses : plan_.addresses;
  // The address at which rank 0 listens may be one that is forwarded to it.
  if (!plan_.rendezvous.starts_with('@')) joined_.addresses[0] = plan_.rendezvous;
  for (const Rank rank : neighbours_) dial(kOutbound, rank, joined_.addresses.at(rank));
}

void Startup::report_if_ready() {
  if (std::min(joined_.outbound.size(), joined_.inbound.size()) < neighbours_.size()) return;
  if (me_.rank == 0) {
    has_started_ = ready_ == me_.size - 1;
  } else if (!std::exchange(is_ready_, true)) {
    send_to_check_ins({StartupMessage::kReady});
  }
}

void Startup::send(Link& link, std::int64_t its_tag, const StartupMessage& message) {
  if (!link.send(message.bytes())) poller_.watch_output(link.fd(), its_tag, true);
}

void Startup::send_to_check_ins(const StartupMessage& message) {
  for (auto& [rank, check_in] : check_ins_) send(check_in.link, tag(kCheckIn, rank), message);
}

void Startup::time_out(std::int64_t after_ms) {
  Ranks absent;
  for (const auto& [its_tag, dialer] : dialers_)
    absent.push_back(static_cast<Rank>(its_tag % me_.size));
  if (absent.empty() && me_.rank != 0) absent = {0};
  if (absent.empty()) {
    for (Rank rank = 1; rank < me_.size; ++rank) {
      const CheckIn& its = check_ins_[rank];
      if (!(has_table_ ? its.is_ready : its.has_address)) absent.push_back(rank);
    }
  }
  std::string clue;
  if (!dialers_.empty()) {
    clue = fmt::format(" (rank {} is {})", me_.rank, dialers_.begin()->second.last_error());
  } else if (!own_address().starts_with('@')) {
    clue = fmt::format(" (rank {} listens at {})", me_.rank, own_address());
  }
  give_up(kNobody, fmt::format("{} did not join {} within {} ms{}; start all {} nodes, or raise "
                               "JobOptions::join_timeout",
                               base::format_ranks(absent),
                               me_.job.empty() ? "the job" : fmt::format("job \"{}\"", me_.job),
                               after_ms, clue, me_.size));
}

void Startup::give_up(Rank culprit, const std::string& cause) {
  has_given_up_ = true;
  send_to_check_ins({StartupMessage::kGaveUp, culprit, cause});
  if (culprit == kNobody) throw Error(cause);
  throw PeerError(culprit, cause);
}

}  // namespace farside::membership
