#include "study.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <numeric>
#include <string>

#include "cache.hpp"
#include "objects/stores/kv/router.hpp"

namespace qp_cache {
namespace {

using farside::Rank;
using farside::kv::Router;

constexpr std::size_t kKeysPerNode = 256;

std::size_t host_of(const Router& router, const std::string& key) {
  return router.shard_of(key, XXH3_64bits(key.data(), key.size()));
}

}  // namespace

Traffic traffic_of(Rank nodes, const std::optional<farside::Topology>& topology, double own_share) {
  const auto size = static_cast<std::size_t>(nodes);
  farside::Ranks hosts(size);
  std::iota(hosts.begin(), hosts.end(), 0);
  const Router router(hosts, topology);
  Traffic traffic = {std::vector<double>(size), std::vector<double>(size)};

  // All nodes draw from one set of keys that belong to no node.
  const std::size_t common_keys = kKeysPerNode * size;
  for (std::size_t key = 0; key < common_keys; ++key) {
    traffic.to[host_of(router, std::to_string(key))] +=
        (1 - own_share) / static_cast<double>(common_keys);
  }
  traffic.from.assign(size, traffic.to[0]);
  if (own_share == 0) return traffic;

  for (const Rank user : hosts) {
    for (std::size_t key = 0; key < kKeysPerNode; ++key) {
      const std::size_t host = host_of(router, Router::key_for(user, std::to_string(key)));
      if (user == 0) traffic.to[host] += own_share / kKeysPerNode;
      if (host == 0) traffic.from[static_cast<std::size_t>(user)] += own_share / kKeysPerNode;
    }
  }
  return traffic;
}

Estimate estimate(const Traffic& traffic, std::size_t pairs_per_peer,
                  const Parameters& parameters) {
  // As on verbs, the end that serves a peer is not the queue pair that addresses it.
  std::vector<double> loads;
  for (const std::vector<double>* direction : {&traffic.to, &traffic.from}) {
    for (const double load : *direction) loads.insert(loads.end(), pairs_per_peer, load);
  }
  const double hits = hit_rate(loads, parameters.cache_size);
  // A request has two ends, so on average a NIC handles two for each that its node starts.
  const double ns = 2 * (parameters.hit_ns + (1 - hits) * parameters.miss_ns);
  return {.hit_rate = hits, .million_requests = 1000 / ns};
}

std::vector<Row> study(const Parameters& parameters) {
  std::vector<Row> rows;
  for (Rank nodes = 16; nodes <= 4096; nodes *= 2) {
    const Traffic uniform = traffic_of(nodes, std::nullopt, 0);
    const Traffic preferred =
        traffic_of(nodes, farside::Topology(nodes, parameters.k), parameters.own_share);
    rows.push_back(
        {nodes,
         {estimate(uniform, parameters.threads, parameters), estimate(uniform, 1, parameters),
          estimate(preferred, parameters.threads, parameters),
          estimate(preferred, 1, parameters)}});
  }
  return rows;
}

}  // namespace qp_cache
