#include "membership/protocol/router.hpp"

#include <algorithm>
#include <utility>

namespace farside::membership {

Router::Router(Rank me, const View& view, const Time& now, Time stall, Output& output)
    : me_(me), view_(view), now_(now), stall_(stall), output_(output) {
  const Ranks neighbours = view_.neighbours_of(me_);
  links_.reserve(neighbours.size());
  for (const Rank rank : neighbours)
    links_.push_back({.rank = rank, .is_up = true, .has_answered = true});
}

const Router::LinkState* Router::find(Rank rank) const {
  const auto found = std::ranges::find(links_, rank, &LinkState::rank);
  return found == links_.end() ? nullptr : &*found;
}

Router::LinkState* Router::find(Rank rank) {
  return const_cast<LinkState*>(std::as_const(*this).find(rank));
}

void Router::open(Rank rank) {
  if (find(rank) != nullptr) return;
  links_.push_back({.rank = rank, .awaited_since = now_});
  output_.dials.push_back(rank);
}

void Router::forget(Rank rank) {
  std::erase_if(links_, [&](const LinkState& link) { return link.rank == rank; });
}

void Router::open_to_neighbours() {
  std::erase_if(links_, [&](const LinkState& link) {
    return !link.has_answered && !view_.is_living(link.rank);
  });
  for (const Rank rank : view_.neighbours_of(me_)) open(rank);
}

bool Router::on_connected(Rank rank, Packet first_packet) {
  LinkState* link = find(rank);
  if (link == nullptr) return false;
  const LinkState fresh = {.rank = rank, .is_up = true, .has_answered = link->has_answered};
  std::vector<Packet> held = std::exchange(*link, fresh).held;
  transmit(*link, std::move(first_packet));
  for (Packet& packet : held) transmit(*link, std::move(packet));
  return true;
}

void Router::on_disconnected(Rank rank) {
  LinkState* link = find(rank);
  if (link == nullptr) return;
  link->is_up = false;
  link->is_broken = link->has_answered;
  link->awaited_since = std::min(link->awaited_since, now_);
}

void Router::on_silence(Rank rank, Time silence) {
  LinkState* link = find(rank);
  if (link == nullptr) return;
  link->silent_since =
      silence == Time::zero() ? kNever : std::min(link->silent_since, now_ - silence);
}

void Router::on_heard(Rank rank) {
  LinkState* link = find(rank);
  if (link == nullptr) return;
  link->has_answered = true;
  if (link->is_up) link->awaited_since = kNever;
}

void Router::route(Packet packet) {
  std::erase_if(packet.to, [&](Recipient to) { return !view_.is_living(to.rank); });
  if (packet.to.size() == 1) {
    const std::size_t hop = next_hop(packet.to.front().rank);
    return transmit(links_[hop], std::move(packet));
  }
  for (const Recipient to : std::exchange(packet.to, {})) {
    const std::size_t hop = next_hop(to.rank);
    shares_.resize(links_.size());
    shares_[hop].push_back(to);
  }
  for (std::size_t hop = 0; hop < std::min(shares_.size(), links_.size()); ++hop) {
    if (shares_[hop].empty()) continue;
    Packet share = packet;
    share.to.swap(shares_[hop]);
    transmit(links_[hop], std::move(share));
  }
}

void Router::send_to(Rank rank, Packet packet) {
  if (LinkState* link = find(rank)) transmit(*link, std::move(packet));
}

void Router::send_to_all(const Packet& packet) {
  for (LinkState& link : links_) {
    if (link.is_up) transmit(link, packet);
  }
}

bool Router::is_stalled(const LinkState& link) const {
  return std::min(link.silent_since, link.awaited_since) <= now_ - stall_;
}

std::size_t Router::next_hop(Rank recipient) {
  std::size_t best = links_.size();
  std::pair<Rank, Rank> least = {distance(me_, recipient, view_.size()), 0};
  for (std::size_t hop = 0; hop < links_.size(); ++hop) {
    const LinkState& link = links_[hop];
    if (link.rank == recipient) return hop;
    const std::pair left = {distance(link.rank, recipient, view_.size()), link.rank};
    if (left >= least || is_stalled(link) || !view_.is_living(link.rank)) continue;
    best = hop;
    least = left;
  }
  if (best == links_.size()) open(recipient);
  return best;
}

/// A probe shows that some message is overdue, so a ping follows it to see if the neighbour runs.
void Router::transmit(LinkState& link, Packet packet) {
  const bool is_probe = packet.kind == Packet::kProbe;
  if (is_probe && is_stalled(link)) return;  // probes would pile up for as long as it is stopped
  if (!link.is_up) return link.held.push_back(std::move(packet));
  output_.packets.push_back({link.rank, std::move(packet)});
  if (!is_probe || link.awaited_since != kNever) return;
  link.awaited_since = now_;
  output_.packets.push_back({link.rank, {Packet::kPing}});
}

}  // namespace farside::membership
