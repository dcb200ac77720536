#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// How many nodes prefer each host.
std::vector<int> times_preferred(const Topology& topology, const Ranks& hosts) {
  std::vector<int> counts(hosts.size());
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    for (Rank user = 0; user < topology.size(); ++user) {
      counts[i] += topology.prefers(user, hosts[i]) ? 1 : 0;
    }
  }
  return counts;
}

void expect_regular(Rank size, int k) {
  SCOPED_TRACE(std::to_string(k) + " of " + std::to_string(size));
  const Topology topology(size, k);
  ASSERT_EQ(std::ssize(topology.hosts()), size);
  EXPECT_THAT(times_preferred(topology, topology.hosts()), Each(k));
  for (Rank user = 0; user < size; ++user) {
    const Ranks& peers = topology.preferred(user);
    EXPECT_EQ(std::ssize(peers), k);
    EXPECT_EQ(topology.prefers(user, user), k == size);
    const auto mutual =
        std::ranges::count_if(peers, [&](Rank peer) { return topology.prefers(peer, user); });
    EXPECT_GE(mutual, k - k % 2);
  }
}

TEST(Topology, EachNodePrefersKAndIsPreferredByK) {
  for (Rank size = 1; size <= 17; ++size) {
    for (int k = 1; k <= size; ++k) expect_regular(size, k);
  }
  EXPECT_THAT(Topology(4096, 4).preferred(0), ElementsAre(1, 2, 4094, 4095));
}

TEST(Topology, ASubsetOfHostsIsLoadedEvenly) {
  const Ranks hosts = {9, 0, 3, 4, 7};
  for (Rank size = 10; size <= 24; ++size) {
    for (int k = 1; k <= 5; ++k) {
      const Topology topology(size, k, hosts);
      EXPECT_THAT(topology.hosts(), ElementsAre(0, 3, 4, 7, 9));
      const auto [least, most] = std::ranges::minmax(times_preferred(topology, hosts));
      EXPECT_EQ(least, size * k / 5);
      EXPECT_LE(most, least + 1);
    }
  }
}

TEST(Topology, ExplicitListsAreKeptAndPlacedOnEvenly) {
  const Topology topology({{2, 0, 3}, {2}, {0}, {0}});
  EXPECT_THAT(topology.preferred(0), ElementsAre(0, 2, 3));
  EXPECT_THAT(topology.hosts(), ElementsAre(0, 2, 3));
  std::map<Rank, int> picks;
  for (Word hash = 0; hash < 300; ++hash) ++picks[topology.place(0, hash)];
  EXPECT_EQ(picks, (std::map<Rank, int>{{0, 100}, {2, 100}, {3, 100}}));
}

TEST(Topology, TheSignatureTellsTopologiesApart) {
  EXPECT_EQ(Topology(3, 1), Topology({{1}, {2}, {0}}));
  EXPECT_EQ(Topology(3, 1).signature(), Topology({{1}, {2}, {0}}).signature());
  EXPECT_NE(Topology({{0, 1}, {2}, {0}}).signature(), Topology({{0}, {1, 2}, {0}}).signature());
}

TEST(Topology, BadArgumentsAreExplained) {
  EXPECT_THAT(thrown<UsageError>([] { Topology(4, 0); }), HasSubstr("1 to 4 of 4 hosts, not 0"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(4, 5); }), HasSubstr("not 5"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(8, 3, {0, 1}); }), HasSubstr("of 2 hosts, not 3"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(-1, 1); }), HasSubstr("1 to 4096 nodes, not -1"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(4097, 1); }), HasSubstr("not 4097"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(4, 1, {}); }), HasSubstr("hosts is empty"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(4, 1, {2, 2}); }), HasSubstr("rank 2 twice"));
  EXPECT_THAT(thrown<RangeError>([] { Topology(4, 1, {0, 4}); }), HasSubstr("has rank 4"));
  using Lists = std::vector<Ranks>;
  EXPECT_THAT(thrown<UsageError>([] { Topology(Lists{}); }), HasSubstr("not 0"));
  EXPECT_THAT(thrown<UsageError>([] { Topology(Lists{{1}, {}}); }), HasSubstr("node 1's list"));
  EXPECT_THAT(thrown<RangeError>([] { Topology(Lists{{-1}}); }), HasSubstr("has rank -1"));
  const Topology topology(4, 2);
  EXPECT_THROW(void(topology.preferred(4)), RangeError);
  EXPECT_THROW(void(topology.prefers(0, 4)), RangeError);
  EXPECT_THROW(void(topology.place(-1, 0)), RangeError);
}

KvOptions small_store(std::optional<Topology> topology, Ranks hosts = {}) {
  return {.entries_per_host = 256,
          .bytes_per_host = 1 << 14,
          .hosts = std::move(hosts),
          .topology = std::move(topology)};
}

Ranks addressed(const TrafficReport& report) {
  Ranks ranks;
  ranks.reserve(report.peers().size());
  for (const PeerTraffic& traffic : report.peers()) ranks.push_back(traffic.peer);
  return ranks;
}

TEST(PlacedStore, ANodesOwnKeysStayOnItsPeersAndEveryNodeFindsThem) {
  constexpr int kKeys = 12;
  run_nodes(5, [](Node& node) {
    const Topology topology(5, 2);
    KvStore store(node, "store", small_store(topology));
    Barrier filled(node, "filled");
    for (int i = 0; i < kKeys; ++i) {
      store.put(store.key_for(node.rank(), std::to_string(i)), std::to_string(node.rank() * i));
    }
    const TrafficReport report(node, topology);
    EXPECT_EQ(addressed(report), topology.preferred(node.rank()));
    EXPECT_EQ(report.preferred_share(), 1);

    filled.arrive_and_wait();
    for (Rank owner = 0; owner < node.size(); ++owner) {
      for (int i = 0; i < kKeys; ++i) {
        const std::string key = store.key_for(owner, std::to_string(i));
        EXPECT_EQ(store.get(key), std::to_string(owner * i));
      }
    }
  });
}

TEST(PlacedStore, AKeyThatNamesNoNodeLiesWhereItWouldWithoutATopology) {
  run_nodes(4, [](Node& node) {
    const KvStore plain(node, "plain", small_store({}));
    const KvStore placed(node, "placed", small_store(Topology(4, 1)));
    EXPECT_EQ(placed.key_for(3, "cart"), "@3/cart");
    std::set<Rank> hosts;
    for (int i = 0; i < 50; ++i) {
      for (const char* start : {"", "@", "@/", "@1", "@1x/", "@4/", "@-1/", "@4294967297/", "1/"}) {
        const std::string key = start + std::to_string(i);
        EXPECT_EQ(placed.host_of(key), plain.host_of(key)) << key;
      }
      EXPECT_EQ(placed.host_of("@3/" + std::to_string(i)), 0);
      hosts.insert(plain.host_of("@3/" + std::to_string(i)));
    }
    EXPECT_EQ(hosts.size(), 4U);
  });
}

TEST(PlacedStore, TheHostsAreTheTopologysOrMore) {
  run_nodes(4, [](Node& node) {
    const Topology topology(4, 1, {1, 3});
    EXPECT_THAT(KvStore(node, "two", small_store(topology)).hosts(), ElementsAre(1, 3));
    KvStore store(node, "three", small_store(topology, {0, 1, 3}));
    const std::string key = store.key_for(node.rank(), "key");
    store.put(key, "value");
    EXPECT_EQ(store.get(key), "value");
    EXPECT_THAT(addressed(TrafficReport(node, topology)), topology.preferred(node.rank()));
  });
}

TEST(PlacedStore, BadOptionsAndOwnersAreExplained) {
  run_nodes(2, [](Node& node) {
    const auto refusal = [&](const char* name, const KvOptions& options) {
      return thrown<UsageError>([&] { const KvStore store(node, name, options); });
    };
    EXPECT_THAT(refusal("a", small_store(Topology(3, 1))), HasSubstr("3 nodes, but the job has 2"));
    EXPECT_THAT(refusal("b", small_store(Topology(2, 1), {0})), HasSubstr("prefers rank 1"));
    EXPECT_THAT(refusal("c", small_store(Topology(2, node.rank() + 1))), HasSubstr("topology=2#"));
    const KvStore store(node, "d", small_store(Topology(2, 1)));
    EXPECT_THROW(void(store.key_for(2, "key")), RangeError);
    EXPECT_THROW(void(store.key_for(-1, "key")), RangeError);
  });
}

TEST(TrafficReport, CountsEachPeerAndLeavesLoopbackOutOfTheShare) {
  run_nodes(4, [](Node& node) {
    const Topology topology(4, 1);
    const Region<Word> words(node, "words");
    if (node.rank() != 0) return;
    const TrafficReport start(node, topology);
    EXPECT_EQ(start.text(), "rank 0 addressed no node\n");
    EXPECT_EQ(start.preferred_share(), 1);

    node.put(words.on(1), 1);
    node.put(words.on(1), 2);
    node.spawn([&] { node.read(words.on(1)); }).join();
    node.read(words.on(0));
    node.fetch_add(words.on(3), 1);
    const TrafficReport report(node, topology);
    ASSERT_THAT(addressed(report), ElementsAre(0, 1, 3));
    EXPECT_EQ(report.preferred_share(), 0.75);
    EXPECT_EQ(report.total(), node.counters());
    EXPECT_EQ(report.peers()[1].counters.connections, node.fabric() == "shm" ? 0U : 2U);
    EXPECT_THAT(report.text(),
                ::testing::ContainsRegex("^rank 0 addressed 3 node.s.; 75.0% .*\n +0  self .*\n"
                                         " +1  preferred +2 +1 +0 +16 +8 +[02]\n +3  other "));

    node.read(words.on(3));
    const TrafficReport rest = TrafficReport(node, topology).since(report);
    EXPECT_THAT(addressed(rest), ElementsAre(3));
    EXPECT_EQ(rest.total().operations(), 1U);
    EXPECT_EQ(rest.preferred_share(), 0);
    EXPECT_THAT(thrown<UsageError>([&] { void(start.since(report)); }), HasSubstr("a later one"));
    EXPECT_THROW(TrafficReport(node, Topology(5, 1)), UsageError);
  });
}

TEST(Connections, BuildingFencingAndDestroyingOpenNone) {
  run_nodes(3, [](Node& node) {
    {
      const KvStore store(node, "store", small_store({}));
      const Barrier barrier(node, "barrier");
      const StrongLock lock(node, "lock");
      const RingBuffer ring(node, "ring", {.capacity = 4096});
      for (Rank peer = 0; peer < node.size(); ++peer) {
        node.remote_fence(peer);
        node.global_fence(peer);
        node.wait(node.flush(peer));
      }
      node.wait(node.flush());
      node.spawn([&] { node.global_fence(); }).join();
    }
    EXPECT_EQ(node.counters(), Counters{});
  });
}

}  // namespace
}  // namespace farside::testing
