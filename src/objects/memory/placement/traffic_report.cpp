#include "farside/objects/traffic_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside {
namespace {

bool is_silent(const PeerTraffic& traffic) {
  return traffic.counters.operations() == 0 && traffic.counters.connections == 0;
}

template <class... Cells>
std::string row(const Cells&... cells) {
  return fmt::format("{:>4}  {:<9} {:>10} {:>10} {:>10} {:>13} {:>13} {:>11}\n", cells...);
}

}  // namespace

TrafficReport::TrafficReport(const Node& node, const Topology& topology) : rank_(node.rank()) {
  if (topology.size() != node.size()) {
    throw UsageError(
        fmt::format("the topology of a traffic report has {} nodes, but the job has {}",
                    topology.size(), node.size()));
  }
  for (Rank peer = 0; peer < node.size(); ++peer) {
    const PeerTraffic traffic = {peer, topology.prefers(rank_, peer), node.counters(peer)};
    if (!is_silent(traffic)) peers_.push_back(traffic);
  }
}

TrafficReport TrafficReport::since(const TrafficReport& earlier) const {
  if (earlier.rank_ != rank_) {
    throw UsageError(fmt::format("a traffic report of rank {} cannot start from one of rank {}",
                                 rank_, earlier.rank_));
  }
  TrafficReport rest = *this;
  for (const PeerTraffic& before : earlier.peers_) {
    const auto now = std::ranges::lower_bound(rest.peers_, before.peer, {}, &PeerTraffic::peer);
    if (now == rest.peers_.end() || now->peer != before.peer ||
        now->counters.operations() < before.counters.operations()) {
      throw UsageError(
          "a traffic report cannot start from a later one; write later.since(earlier)");
    }
    now->counters = now->counters - before.counters;
  }
  std::erase_if(rest.peers_, is_silent);
  return rest;
}

Counters TrafficReport::total() const {
  Counters sum;
  for (const PeerTraffic& traffic : peers_) sum = sum + traffic.counters;
  return sum;
}

double TrafficReport::preferred_share() const {
  std::uint64_t all = 0;
  std::uint64_t preferred = 0;
  for (const PeerTraffic& traffic : peers_) {
    if (traffic.peer == rank_) continue;
    all += traffic.counters.operations();
    if (traffic.preferred) preferred += traffic.counters.operations();
  }
  return all == 0 ? 1 : static_cast<double>(preferred) / static_cast<double>(all);
}

std::string TrafficReport::text() const {
  if (peers_.empty()) return fmt::format("rank {} addressed no node\n", rank_);
  std::string text =
      fmt::format("rank {} addressed {} node(s); {:.1f}% of operations to others were preferred\n",
                  rank_, peers_.size(), 100 * preferred_share());
  text += row("peer", "kind", "puts", "gets", "atomics", "bytes put", "bytes got", "connections");
  for (const auto& [peer, preferred, counters] : peers_) {
    const char* kind = preferred ? "preferred" : "other";
    text += row(peer, peer == rank_ ? "self" : kind, counters.puts, counters.gets, counters.atomics,
                counters.bytes_put, counters.bytes_got, counters.connections);
  }
  return text;
}

}  // namespace farside
