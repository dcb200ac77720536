#include "membership/transport.hpp"

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <utility>

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

constexpr int kHeartbeatsPerTimeout = 32;
constexpr auto kLongestDrain = 5s;

/// For this long after a node dies, a refusal from its machine is not blamed on a firewall.
constexpr auto kRefusalProvesEndFor = 2s;

/// A node's addresses without their ports.
std::string host_of(const std::string& addresses) {
  std::string host;
  std::istringstream each(addresses);
  for (std::string text; each >> text;) host += text.substr(0, text.rfind(':')) + ' ';
  return host;
}

/// Queues the packets as one message if they fit, since each message costs time to parse.
void queue(Link& link, const std::vector<Packet>& packets) {
  if (const std::string all = encode(packets); all.size() <= Link::kMaxMessageBytes) {
    return link.queue(all);
  }
  for (const Packet& packet : packets) link.queue(encode({packet}));
}

}  // namespace

Transport::Transport(JoinResult joined, Poller& poller, AdmissionCheck admission)
    : size_(joined.size),
      addresses_(std::move(joined.addresses)),
      credentials_(std::move(joined.credentials)),
      listeners_(std::move(joined.listeners)),
      poller_(poller),
      machine_(joined.rank, joined.size, joined.failure_timeout),
      acceptor_(listeners_, credentials_, poller_,
                [admission = std::move(admission)](const Identity& caller) {
                  return caller.run_id == 0 ? admission(caller) : std::nullopt;
                }),
      heartbeat_(joined.failure_timeout / kHeartbeatsPerTimeout),
      heartbeats_to_redial_(
          std::max(kHeartbeatsPerTimeout / 4, static_cast<int>(1s / heartbeat_))) {
  for (auto& [rank, link] : joined.outbound) adopt_outbound(rank, std::move(link));
  for (auto& [rank, link] : joined.inbound) {
    adopt_inbound(rank, std::move(link), true);
    read(rank);  // Startup may have read ahead
  }
}

/// Time in which this process did not run is not held against its peers.
Machine& Transport::machine() {
  const Clock::time_point now = Clock::now();
  const Clock::time_point expected = std::clamp(due_, last_reading_, now);
  running_time_ += std::min(now, expected + machine_.reply_timeout() / 4) - last_reading_;
  last_reading_ = now;
  machine_.advance(std::chrono::duration_cast<Time>(running_time_));
  return machine_;
}

void Transport::adopt_outbound(Rank rank, Link link) {
  poller_.watch(link.fd(), rank);
  Outbound& outbound = outbound_[rank];
  outbound.dialer.reset();
  outbound.is_remote = is_remote(link.fd());
  outbound.link = std::move(link);
}

void Transport::adopt_inbound(Rank rank, Link link, bool has_sent) {
  if (inbound_.contains(rank)) poller_.forget(inbound_[rank].link.fd());
  keep_alive(link.fd());
  poller_.watch(link.fd(), size_ + rank);
  inbound_[rank] = {std::move(link), has_sent};
}

void Transport::handle(Poller::Event event) {
  machine();
  if (event.tag < 0) return on_acceptor_event(event.tag);
  const auto rank = static_cast<Rank>(event.tag % size_);
  if (event.tag >= size_) return void(read(rank));
  const auto found = outbound_.find(rank);
  if (found == outbound_.end()) return;
  Outbound& outbound = found->second;
  if (outbound.dialer) return on_dialer_event(rank, outbound);
  if (!outbound.link) return;
  if (event.writable) return write(rank, outbound);
  if (outbound.link.receive() < Link::Input::kClosed) return;
  while (read(rank)) continue;  // its last packets say whether to dial again
  disconnect(rank, outbound);
}

void Transport::on_acceptor_event(std::int64_t tag) try {
  std::optional<PeerLink> caller = acceptor_.receive(tag);
  if (caller) adopt_inbound(caller->peer.rank, std::move(caller->link), false);
} catch (const ResourceError&) {
  return;  // the program may free a descriptor, and callers keep calling
}

void Transport::on_dialer_event(Rank rank, Outbound& outbound) try {
  std::optional<PeerLink> callee = outbound.dialer->receive();
  if (!callee) return;
  adopt_outbound(rank, std::move(callee->link));
  machine_.on_connected(rank);
} catch (const UsageError& refusal) {
  // Most likely another process now listens at its address.
  machine_.on_refused(rank, false);
  machine_.suspect(rank, refusal.what());
  outbound.dialer->disconnect(EPROTO);
} catch (const ResourceError&) {
  outbound.dialer->disconnect(EMFILE);
}

/// Passes what has come from that rank to the state machine. True if there may be more.
bool Transport::read(Rank from) {
  const auto found = inbound_.find(from);
  if (found == inbound_.end()) return false;
  Inbound& inbound = found->second;
  Link::Input input = inbound.link.receive();
  try {
    while (const std::optional<std::string_view> bytes = inbound.link.next()) {
      inbound.has_sent = true;
      if (bytes->empty()) continue;  // a heartbeat
      for (Packet& packet : decode_packets(*bytes, size_))
        machine_.receive(from, std::move(packet));
    }
  } catch (const Error& error) {
    machine_.evict(from, error.what());
    input = Link::Input::kReset;
  }
  if (input < Link::Input::kClosed) return input == Link::Input::kBytes;
  if (input == Link::Input::kClosed && inbound.has_sent) {
    last_end_on_[host_of(addresses_[static_cast<std::size_t>(from)])] = Clock::now();
    machine_.on_ended(from);
  }
  poller_.forget(inbound.link.fd());
  inbound_.erase(found);
  return false;
}

void Transport::write(Rank to, Outbound& outbound) {
  const bool awaits_room = !outbound.link.flush();
  if (std::exchange(outbound.awaits_room, awaits_room) == awaits_room) return;
  poller_.watch_output(outbound.link.fd(), to, awaits_room);
}

void Transport::disconnect(Rank rank, Outbound& outbound) {
  poller_.forget(outbound.link.fd());
  outbound.link.abort();
  outbound.awaits_room = false;
  outbound.stuck_heartbeats = 0;
  outbound.acks = {};
  machine_.on_disconnected(rank);
}

Clock::time_point Transport::flush() {
  Output& output = machine().output();
  const auto now = std::chrono::duration_cast<Time>(running_time_);
  Time next = now;
  bool must_dial = false;
  while (next <= now) {
    if (machine_.is_leaving()) report_unacknowledged();
    next = machine_.tick();
    for (const Rank rank : std::exchange(output.dials, {})) {
      if (outbound_[rank].link) machine_.on_connected(rank);
      must_dial = true;
      next = now;
    }
  }
  for (auto& [to, packet] : output.packets) outbound_[to].batch.push_back(std::move(packet));
  output.packets.clear();
  for (auto& [rank, outbound] : outbound_) {
    if (outbound.link && !outbound.batch.empty()) queue(outbound.link, outbound.batch);
    outbound.batch.clear();
    if (outbound.link && !outbound.awaits_room) write(rank, outbound);
  }
  if (must_dial) next = now;
  if (machine_.is_done()) next = now + 1ms;  // to see whether it has drained
  if (next != kNever) due_ = std::min(due_, last_reading_ + (next - now));
  return due_;
}

Clock::time_point Transport::maintain() {
  machine();
  const bool is_heartbeat = Clock::now() >= next_heartbeat_;
  if (is_heartbeat) next_heartbeat_ = Clock::now() + heartbeat_;
  bool needs_heartbeat = false;
  for (auto& [rank, outbound] : outbound_) {
    if (is_heartbeat && !machine_.is_done()) check_liveness(rank, outbound);
    needs_heartbeat = needs_heartbeat || outbound.is_remote || outbound.dialer;
  }
  due_ = std::min(advance_dialers(), acceptor_.drop_overdue());
  if (needs_heartbeat) due_ = std::min(due_, next_heartbeat_);
  return flush();
}

Clock::time_point Transport::advance_dialers() {
  Clock::time_point next = Clock::time_point::max();
  for (auto& [rank, outbound] : outbound_) {
    if (outbound.link || !machine_.wants(rank)) {
      outbound.dialer.reset();
      continue;
    }
    if (!outbound.dialer) {
      outbound.dialer.emplace(rank, addresses_[static_cast<std::size_t>(rank)], credentials_,
                              poller_, rank);
    }
    next = std::min(next, next_heartbeat_);
    try {
      next = std::min(next, outbound.dialer->advance());
    } catch (const ResourceError&) {
      outbound.dialer->disconnect(EMFILE);
      machine_.on_silence(rank, 0ms);  // this node is out of descriptors, so it has not asked
    }
    // While the link from `rank` is open, wait for it to close, behind the rank's last packets.
    if (outbound.dialer->refused_for() > 0s && !inbound_.contains(rank)) {
      machine_.on_refused(rank, outbound.dialer->is_private() || refusal_proves_end(rank));
    }
  }
  return next;
}

/// A node that dies with all its neighbours closes no link that anybody reads. Only a refused
/// connection shows its death, but a firewall can refuse too. So a refusal counts only if it comes
/// from this machine, or from one on which another node has just died.
bool Transport::refusal_proves_end(Rank rank) {
  const std::string host = host_of(addresses_[static_cast<std::size_t>(rank)]);
  if (host == host_of(addresses_[static_cast<std::size_t>(credentials_.me.rank)])) return true;
  const auto last = last_end_on_.find(host);
  if (last == last_end_on_.end() || Clock::now() > last->second + kRefusalProvesEndFor)
    return false;
  if (machine_.view().is_living(rank) && !machine_.is_leaving()) last->second = Clock::now();
  return true;
}

void Transport::check_liveness(Rank rank, Outbound& outbound) {
  if (outbound.dialer) {
    if (outbound.dialer->is_private()) return;
    const int connection = outbound.dialer->connection();
    return machine_.on_silence(rank, connection < 0 ? 1ms : silence_of_idle(connection));
  }
  if (!outbound.link || !outbound.is_remote) return;
  const AckMonitor::State state = outbound.acks.poll(outbound.link.fd());
  const auto inbound = inbound_.find(rank);
  Time silence = state == AckMonitor::State::kStuck ? heartbeat_ : 0ms;
  if (state == AckMonitor::State::kBlocked) {
    silence = inbound == inbound_.end() ? heartbeat_ : silence_of_idle(inbound->second.link.fd());
  }
  machine_.on_silence(rank, silence);
  if (state == AckMonitor::State::kIdle && machine_.view().is_living(rank)) outbound.link.queue({});
  // TCP's retries grow ever rarer, so a new connection finds a healed network sooner.
  outbound.stuck_heartbeats = silence == 0ms ? 0 : outbound.stuck_heartbeats + 1;
  if (outbound.stuck_heartbeats >= heartbeats_to_redial_) disconnect(rank, outbound);
}

/// A leaving node trusts a link that is not silent to deliver its goodbye. But a firewall may reset
/// the connection first, so a link counts as silent until the other kernel has all its bytes.
void Transport::report_unacknowledged() {
  for (const auto& [rank, outbound] : outbound_) {
    if (!outbound.link || !outbound.is_remote) continue;
    const bool is_acknowledged =
        std::ranges::count(machine_.output().packets, rank, &Output::Transmission::to) == 0 &&
        outbound.link.is_flushed() && !has_bytes_in_flight(outbound.link.fd()) &&
        !is_reset(outbound.link.fd());
    machine_.on_silence(rank, is_acknowledged ? 0ms : 1ms);
  }
}

bool Transport::is_drained() {
  if (!machine_.is_done()) return false;
  if (!drain_until_) {
    drain_until_ = Clock::now() + std::min<Time>(kLongestDrain, heartbeat_ * kHeartbeatsPerTimeout);
  }
  return Clock::now() >= *drain_until_ || std::ranges::all_of(outbound_, [&](const auto& each) {
           const auto& [rank, outbound] = each;
           return !outbound.link || !machine_.view().is_living(rank) ||
                  (outbound.link.is_flushed() &&
                   !(outbound.is_remote && has_bytes_in_flight(outbound.link.fd())));
         });
}

}  // namespace farside::membership
