// Queue pairs of whole jobs, counted on the fake verbs device.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <atomic>
#include <iostream>

#include "fabric/verbs/fake/fake.hpp"
#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

constexpr Rank kNodes = 64;
constexpr int kStrayEvery = 20;

/// The `call`th key of a node. With a topology, 19 in 20 are its own, and the last is on a host
/// that it does not prefer.
std::string nth_key(const KvStore& store, const std::optional<Topology>& topology, Rank rank,
                    int call) {
  std::string name = std::to_string(rank) + "-" + std::to_string(call);
  if (!topology) return name;
  if (call % kStrayEvery != 0) return store.key_for(rank, name);
  while (topology->prefers(rank, store.host_of(name))) name += '+';
  return name;
}

/// The connections of the whole job once each node has made `calls` calls, every seventh a put.
std::uint64_t connections_after(int calls, const std::optional<Topology>& topology) {
  const std::uint64_t made_before = fake::queue_pairs_made();
  std::atomic<std::uint64_t> connections = 0;
  const auto body = [&](Node& node) {
    KvStore store(node, "store",
                  {.entries_per_host = 1024, .bytes_per_host = 1 << 16, .topology = topology});
    for (int call = 1; call <= calls; ++call) {
      const std::string key = nth_key(store, topology, node.rank(), call);
      if (call % 7 == 0) {
        store.put(key, "value");
      } else {
        EXPECT_EQ(store.get(key), std::nullopt);
      }
    }
    const TrafficReport report(node, Topology(kNodes, 4));
    for (const PeerTraffic& traffic : report.peers()) {
      EXPECT_GT(traffic.counters.operations(), 0U) << "connected for nothing";
    }
    connections += report.total().connections;
  };
  run_nodes(kNodes, body, {.fabric = "verbs", .max_threads = 2});
  // The device's own count, up to the job's end. A connection has two ends, and each node starts
  // by probing its card through one to itself.
  EXPECT_EQ(fake::queue_pairs_made() - made_before, 2 * (connections + kNodes));
  return connections;
}

/// The control plane of 64 nodes in one process takes over 4,000 descriptors.
void allow_all_descriptors() {
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  limit.rlim_cur = limit.rlim_max;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

double preferred_over_uniform(int calls) {
  allow_all_descriptors();
  const auto uniform = static_cast<double>(connections_after(calls, std::nullopt));
  const auto preferred = static_cast<double>(connections_after(calls, Topology(kNodes, 4)));
  std::cout << calls << " calls a node: " << preferred / kNodes << " connections a node against "
            << uniform / kNodes << ", or " << preferred / uniform << "\n";
  return preferred / uniform;
}

TEST(VerbsConnections, AMostlyPreferredWorkloadOpensUnderAQuarterOfAUniformOnes) {
  EXPECT_LT(preferred_over_uniform(200), 0.25);
}

/// Prints the counts of connections that docs/performance.md quotes.
TEST(VerbsConnections, DISABLED_StrayCallsOpenEveryConnectionInTheEnd) {
  double last = 0;
  for (const int calls : {100, 200, 400, 1000}) {
    const double ratio = preferred_over_uniform(calls);
    EXPECT_GT(ratio, last);
    last = ratio;
  }
}

}  // namespace
}  // namespace farside::testing
