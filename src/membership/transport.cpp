#include "membership/transport.hpp"

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <utility>

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

constexpr int kBeatsPerTimeout = 32;
constexpr auto kLongestDrain = 5s;

/// For how long a host that has shown that its kernel is within reach is believed when it refuses.
constexpr auto kRefusalsAreTrueFor = 2s;

/// A node's places without their ports.
std::string host_of(const std::string& places) {
  std::string host;
  std::istringstream each(places);
  for (std::string place; each >> place;) host += place.substr(0, place.rfind(':')) + ' ';
  return host;
}

/// In one message if they fit, since parsing has a price for each.
void queue(Link& link, const std::vector<Packet>& packets) {
  if (const std::string all = encode(packets); all.size() <= Link::kMaxMessageBytes) {
    return link.queue(all);
  }
  for (const Packet& packet : packets) link.queue(encode({packet}));
}

}  // namespace

Transport::Transport(Roster roster, Poller& poller, Admission admission)
    : size_(roster.size),
      places_(std::move(roster.places)),
      credentials_(std::move(roster.credentials)),
      listeners_(std::move(roster.listeners)),
      poller_(poller),
      machine_(roster.rank, roster.size, roster.failure_timeout),
      reception_(listeners_, credentials_, poller_,
                 [admission = std::move(admission)](const Introduction& caller) {
                   return caller.instance == 0 ? admission(caller) : std::nullopt;
                 }),
      beat_(roster.failure_timeout / kBeatsPerTimeout),
      beats_to_call_again_(std::max(kBeatsPerTimeout / 4, static_cast<int>(1s / beat_))) {
  for (auto& [rank, link] : roster.outbound) adopt_outbound(rank, std::move(link));
  for (auto& [rank, link] : roster.inbound) {
    adopt_inbound(rank, std::move(link), true);
    read(rank);  // the start may have read ahead
  }
}

/// Time in which this process did not run is not held against its peers.
Machine& Transport::machine() {
  const Clock::time_point now = Clock::now();
  const Clock::time_point expected = std::clamp(due_, last_reading_, now);
  running_time_ += std::min(now, expected + machine_.patience() / 4) - last_reading_;
  last_reading_ = now;
  machine_.advance(std::chrono::duration_cast<Time>(running_time_));
  return machine_;
}

void Transport::adopt_outbound(Rank rank, Link link) {
  poller_.watch(link.fd(), rank);
  Outbound& outbound = outbound_[rank];
  outbound.call.reset();
  outbound.is_remote = is_remote(link.fd());
  outbound.link = std::move(link);
}

void Transport::adopt_inbound(Rank rank, Link link, bool has_spoken) {
  if (inbound_.contains(rank)) poller_.forget(inbound_[rank].link.fd());
  keep_alive(link.fd());
  poller_.watch(link.fd(), size_ + rank);
  inbound_[rank] = {std::move(link), has_spoken};
}

void Transport::handle(Poller::Event event) {
  machine();
  if (event.tag < 0) return hear_caller(event.tag);
  const auto rank = static_cast<Rank>(event.tag % size_);
  if (event.tag >= size_) return void(read(rank));
  const auto found = outbound_.find(rank);
  if (found == outbound_.end()) return;
  Outbound& outbound = found->second;
  if (outbound.call) return hear_callee(rank, outbound);
  if (!outbound.link) return;
  if (event.writable) return write(rank, outbound);
  if (outbound.link.receive() < Link::Input::kClosed) return;
  while (read(rank)) continue;  // its last words say whether to call again
  disconnect(rank, outbound);
}

void Transport::hear_caller(std::int64_t tag) try {
  std::optional<Acquaintance> caller = reception_.hear(tag);
  if (caller) adopt_inbound(caller->peer.rank, std::move(caller->link), false);
} catch (const ResourceError&) {
  return;  // the program may free a descriptor, and callers keep calling
}

void Transport::hear_callee(Rank rank, Outbound& outbound) try {
  std::optional<Acquaintance> callee = outbound.call->hear();
  if (!callee) return;
  adopt_outbound(rank, std::move(callee->link));
  machine_.on_connected(rank);
} catch (const UsageError& refusal) {
  // Most likely another process has its place.
  machine_.on_refused(rank, false);
  machine_.suspect(rank, refusal.what());
  outbound.call->hang_up(EPROTO);
} catch (const ResourceError&) {
  outbound.call->hang_up(EMFILE);
}

/// True if there may be more.
bool Transport::read(Rank from) {
  const auto found = inbound_.find(from);
  if (found == inbound_.end()) return false;
  Inbound& inbound = found->second;
  Link::Input input = inbound.link.receive();
  try {
    while (const std::optional<std::string_view> bytes = inbound.link.next()) {
      inbound.has_spoken = true;
      if (bytes->empty()) continue;  // a heartbeat
      for (Packet& packet : decode_packets(*bytes, size_))
        machine_.receive(from, std::move(packet));
    }
  } catch (const Error& error) {
    machine_.evict(from, error.what());
    input = Link::Input::kReset;
  }
  if (input < Link::Input::kClosed) return input == Link::Input::kBytes;
  if (input == Link::Input::kClosed && inbound.has_spoken) {
    last_end_on_[host_of(places_[static_cast<std::size_t>(from)])] = Clock::now();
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
  outbound.stuck_beats = 0;
  outbound.pulse = {};
  machine_.on_disconnected(rank);
}

Clock::time_point Transport::flush() {
  Output& output = machine().output();
  const auto now = std::chrono::duration_cast<Time>(running_time_);
  Time next = now;
  bool must_call = false;
  while (next <= now) {
    next = machine_.tick();
    for (const Rank rank : std::exchange(output.dials, {})) {
      if (outbound_[rank].link) machine_.on_connected(rank);
      must_call = true;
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
  if (must_call) next = now;
  if (machine_.is_done()) next = now + 1ms;  // to see whether it has drained
  if (next != kNever) due_ = std::min(due_, last_reading_ + (next - now));
  return due_;
}

Clock::time_point Transport::maintain() {
  machine();
  const bool beats = Clock::now() >= next_beat_;
  if (beats) next_beat_ = Clock::now() + beat_;
  bool has_pulses = false;
  for (auto& [rank, outbound] : outbound_) {
    if (beats && !machine_.is_done()) take_pulse(rank, outbound);
    has_pulses = has_pulses || outbound.is_remote || outbound.call;
  }
  due_ = std::min(pursue_calls(), reception_.tidy());
  if (has_pulses) due_ = std::min(due_, next_beat_);
  return flush();
}

Clock::time_point Transport::pursue_calls() {
  Clock::time_point next = Clock::time_point::max();
  for (auto& [rank, outbound] : outbound_) {
    if (outbound.link || !machine_.wants(rank)) {
      outbound.call.reset();
      continue;
    }
    if (!outbound.call) {
      outbound.call.emplace(rank, places_[static_cast<std::size_t>(rank)], credentials_, poller_,
                            rank);
    }
    next = std::min(next, next_beat_);
    try {
      next = std::min(next, outbound.call->pursue());
    } catch (const ResourceError&) {
      outbound.call->hang_up(EMFILE);
      machine_.on_silence(rank, 0ms);  // this node is out of descriptors, so it has not asked
    }
    // While its own link is open, that will tell of its end, after its last words.
    if (outbound.call->unattended_for() > 0s && !inbound_.contains(rank)) {
      machine_.on_refused(rank, outbound.call->is_private() || is_refusal_true(rank));
    }
  }
  return next;
}

/// A node that dies with all its neighbours closes no link that anybody reads. Its host's refusal
/// is all that shows, and a firewall can refuse too. So that counts only on this node's own host,
/// or among the deaths of another.
bool Transport::is_refusal_true(Rank rank) {
  const std::string host = host_of(places_[static_cast<std::size_t>(rank)]);
  if (host == host_of(places_[static_cast<std::size_t>(credentials_.me.rank)])) return true;
  const auto last = last_end_on_.find(host);
  if (last == last_end_on_.end() || Clock::now() > last->second + kRefusalsAreTrueFor) return false;
  if (machine_.view().is_living(rank) && !machine_.is_leaving()) last->second = Clock::now();
  return true;
}

void Transport::take_pulse(Rank rank, Outbound& outbound) {
  if (outbound.call) {
    if (outbound.call->is_private()) return;
    const int connection = outbound.call->connection();
    return machine_.on_silence(rank, connection < 0 ? 1ms : silence_of_idle(connection));
  }
  if (!outbound.link || !outbound.is_remote) return;
  const Pulse::State state = outbound.pulse.take(outbound.link.fd());
  const auto inbound = inbound_.find(rank);
  Time silence = state == Pulse::State::kStuck ? beat_ : 0ms;
  if (state == Pulse::State::kBlocked) {
    silence = inbound == inbound_.end() ? beat_ : silence_of_idle(inbound->second.link.fd());
  }
  machine_.on_silence(rank, silence);
  if (state == Pulse::State::kIdle && machine_.view().is_living(rank)) outbound.link.queue({});
  // TCP's retries grow ever rarer, so a new connection finds a healed network sooner.
  outbound.stuck_beats = silence == 0ms ? 0 : outbound.stuck_beats + 1;
  if (outbound.stuck_beats >= beats_to_call_again_) disconnect(rank, outbound);
}

bool Transport::is_drained() {
  if (!machine_.is_done()) return false;
  if (!drain_until_) {
    drain_until_ = Clock::now() + std::min<Time>(kLongestDrain, beat_ * kBeatsPerTimeout);
  }
  return Clock::now() >= *drain_until_ || std::ranges::all_of(outbound_, [&](const auto& each) {
           const auto& [rank, outbound] = each;
           return !outbound.link || !machine_.view().is_living(rank) ||
                  (outbound.link.is_flushed() &&
                   !(outbound.is_remote && has_bytes_in_flight(outbound.link.fd())));
         });
}

}  // namespace farside::membership
