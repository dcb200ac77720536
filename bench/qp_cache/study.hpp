#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "farside/objects/topology.hpp"

namespace qp_cache {

/// This folder's README.md says where the defaults come from.
struct Parameters {
  std::size_t cache_size = 450;  ///< In queue pairs.
  double hit_ns = 10;            ///< The NIC's time for its end of a request.
  double miss_ns = 10;           ///< What a miss adds to that.
  std::size_t threads = 8;
  int k = 4;
  double own_share = 0.95;  ///< The share of a node's keys that are its own.
};

/// The requests between node 0 and each node, while every node starts one.
struct Traffic {
  std::vector<double> to;
  std::vector<double> from;
};

/// Found by giving keys to the code that places those of a `KvStore`, with every node a host.
Traffic traffic_of(farside::Rank nodes, const std::optional<farside::Topology>& topology,
                   double own_share);

struct Estimate {
  double hit_rate = 0;
  double million_requests = 0;  ///< What a node can start in a second, while serving others.
};

/// `pairs_per_peer` is the number of queue pairs over which a node spreads its requests to one
/// peer.
Estimate estimate(const Traffic& traffic, std::size_t pairs_per_peer, const Parameters& parameters);

inline constexpr std::array<std::string_view, 4> kDesigns = {
    "uniform, per thread", "uniform, shared", "preferred, per thread", "preferred, shared"};

struct Row {
  farside::Rank nodes = 0;
  std::array<Estimate, kDesigns.size()> designs;
};

/// For 16, 32, ... 4,096 nodes.
std::vector<Row> study(const Parameters& parameters);

}  // namespace qp_cache
