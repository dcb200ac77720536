#include "membership/protocol/channels.hpp"

#include <algorithm>
#include <utility>

namespace farside::membership {

void Channels::send(std::span<const Rank> to, const SharedMessage& message) {
  if (to.empty()) return;
  Packet packet = {.kind = Packet::kMessage, .origin = me_, .message = message};
  packet.to.reserve(to.size());
  for (const Rank rank : to) {
    Channel& channel = channel_to(rank);
    channel.unacknowledged.push_back(message);
    channel.awaited_since = std::min(channel.awaited_since, now_);
    packet.to.push_back({rank, ++channel.sent});
  }
  router_.route(std::move(packet));
  probe_within(reply_timeout_);
}

void Channels::receive(const Packet& packet, std::uint64_t sequence,
                       std::vector<SharedMessage>& due) {
  Channel& channel = channel_to(packet.origin);
  if (packet.kind == Packet::kProbe) {
    channel.probed = std::max(channel.probed, sequence);
    acknowledge(packet.origin);
  } else if (packet.kind != Packet::kMessage) {
    on_acknowledged(channel, sequence);
    if (packet.kind == Packet::kGap) resend(packet.origin);
  } else if (sequence > channel.received + 1) {
    early_.emplace(std::pair(packet.origin, sequence), packet.message);
  } else if (sequence == channel.received + 1) {
    due.push_back(packet.message);
    while (auto next = early_.extract({packet.origin, ++channel.received + 1})) {
      due.push_back(std::move(next.mapped()));
    }
  }
}

Channels::Channel& Channels::channel_to(Rank rank) {
  std::uint16_t& position = positions_[static_cast<std::size_t>(rank)];
  if (position == 0) {
    channels_.push_back({rank});
    position = static_cast<std::uint16_t>(channels_.size());
  }
  return channels_[position - 1U];
}

void Channels::on_acknowledged(Channel& channel, std::uint64_t sequence) {
  std::vector<SharedMessage>& kept = channel.unacknowledged;
  const std::uint64_t left = channel.sent - std::min(sequence, channel.sent);
  if (left >= kept.size()) return;
  kept.erase(kept.begin(), kept.end() - static_cast<std::ptrdiff_t>(left));
  channel.awaited_since = kept.empty() ? kNever : now_;
}

void Channels::acknowledge(Rank from) { to_answer_.push_back(from); }

void Channels::resend(Rank to) {
  const Channel& channel = channel_to(to);
  std::uint64_t sequence = channel.sent - channel.unacknowledged.size();
  for (const SharedMessage& message : channel.unacknowledged) {
    router_.route({Packet::kMessage, me_, {{to, ++sequence}}, message});
  }
}

void Channels::probe_within(Time delay) {
  probe_at_ = std::min(probe_at_, now_ + delay);
  probe_interval_ = delay;
}

void Channels::stop_sending(Rank rank) {
  if (awaited_since(rank) != kNever) on_acknowledged(channel_to(rank), channel_to(rank).sent);
}

void Channels::forget(Rank rank) {
  early_.erase(early_.lower_bound({rank, 0}), early_.lower_bound({rank + 1, 0}));
}

Time Channels::awaited_since(Rank to) const {
  const std::size_t position = positions_[static_cast<std::size_t>(to)];
  return position == 0 ? kNever : channels_[position - 1].awaited_since;
}

Time Channels::tick() {
  if (!to_answer_.empty()) answer_probes();
  if (now_ >= probe_at_) probe();
  return probe_at_;
}

void Channels::answer_probes() {
  std::ranges::sort(to_answer_);
  to_answer_.erase(std::unique(to_answer_.begin(), to_answer_.end()), to_answer_.end());
  Packet ack = {Packet::kAck, me_};
  Packet gap = {Packet::kGap, me_};
  for (const Rank rank : to_answer_) {
    const Channel& channel = channel_to(rank);
    (channel.received < channel.probed ? gap : ack).to.push_back({rank, channel.received});
  }
  to_answer_.clear();
  router_.route(std::move(ack));
  router_.route(std::move(gap));
}

void Channels::probe() {
  Packet packet = {Packet::kProbe, me_};
  for (const Channel& channel : channels_) {
    if (!channel.unacknowledged.empty()) packet.to.push_back({channel.rank, channel.sent});
  }
  probe_interval_ = std::min(2 * probe_interval_, 2 * reply_timeout_);
  probe_at_ = packet.to.empty() ? kNever : now_ + probe_interval_;
  router_.route(std::move(packet));
}

}  // namespace farside::membership
