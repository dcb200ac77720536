// What the heap, Rome and the stores have in common: choosing hosts, and failures on a host.

#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/topology.hpp"

namespace farside::placement {

/// Throws UsageError if the object called `name` has a topology for another number of nodes.
inline void check_topology(const Node& node, std::string_view name,
                           const std::optional<Topology>& topology) {
  if (!topology || topology->size() == node.size()) return;
  throw UsageError(fmt::format("the topology of \"{}\" has {} nodes, but the job has {}", name,
                               topology->size(), node.size()));
}

/// Returns `hosts` in ascending order, or else the `preferred` ranks, or else all participants.
/// Throws UsageError if a host takes no part, or if a preferred rank is no host.
inline Ranks choose_hosts(const Object& object, Ranks hosts, const Ranks& preferred) {
  if (hosts.empty()) hosts = preferred.empty() ? object.participants() : preferred;
  for (const Rank host : hosts) detail::checked_participant(object, "host", host);
  std::ranges::sort(hosts);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  for (const Rank peer : preferred) {
    if (std::ranges::binary_search(hosts, peer)) continue;
    throw UsageError(fmt::format("the topology of \"{}\" prefers rank {}, but its hosts are {}",
                                 object.name(), peer, fmt::join(hosts, ", ")));
  }
  return hosts;
}

/// Throws UsageError unless `rank` is one of `hosts`, which ascend.
inline std::size_t index_of_host(const Object& object, const Ranks& hosts, Rank rank) {
  const auto at = std::ranges::lower_bound(hosts, rank);
  if (at != hosts.end() && *at == rank) return static_cast<std::size_t>(at - hosts.begin());
  throw UsageError(fmt::format("rank {} is no host of \"{}\"; choose from {}", rank, object.name(),
                               fmt::join(hosts, ", ")));
}

/// The participants from which nothing takes effect on `host` any more. The list only grows.
inline Ranks shut_out_participants(const Object& object, Rank host) {
  Ranks dead = object.node().shut_out_ranks(host);
  std::erase_if(dead,
                [&](Rank it) { return !std::ranges::binary_search(object.participants(), it); });
  return dead;
}

/// As `Node::without_throwing`, but ignores the failure of `host`, which leaves nothing to undo.
template <class Action>
void clean_up_on(Node& node, Rank host, Action action) noexcept {
  node.without_throwing([&] {
    try {
      action();
    } catch (const PeerError& error) {
      if (error.rank() != host) throw;
    }
  });
}

}  // namespace farside::placement
