// What each call of RangeStore gives to one caller, for good input and bad.

#include <map>
#include <random>

#include "entries.hpp"
#include "support/seeds.hpp"

namespace farside::testing::ranges {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(RangeStore, ScansAreHalfOpenOrderedAndLimited) {
  on_host_and_remotely(cramped(), [](RangeStore& store) {
    EXPECT_THAT(store.scan_from(""), IsEmpty());
    put_all(store, numbered(20, 40));
    put_all(store, numbered(0, 20));
    EXPECT_EQ(store.scan(padded(5), padded(25)), numbered(5, 25));
    EXPECT_EQ(store.scan(padded(5) + "+", padded(25) + "+"), numbered(6, 26));
    EXPECT_EQ(store.scan(padded(5), padded(25), 3), numbered(5, 8));
    EXPECT_EQ(store.scan(padded(5), padded(7), 3), numbered(5, 7));
    EXPECT_EQ(store.scan_from(padded(38)), numbered(38, 40));
    EXPECT_EQ(store.scan_from("", 2), numbered(0, 2));
    EXPECT_THAT(store.scan(padded(25), padded(5)), IsEmpty());
    EXPECT_THAT(store.scan(padded(5), padded(5)), IsEmpty());
    EXPECT_THAT(store.scan("", ""), IsEmpty());
    EXPECT_THAT(store.scan_from("", 0), IsEmpty());
    EXPECT_THAT(store.scan_from("z"), IsEmpty());
  });
}

TEST(RangeStore, KeysAndValuesAreAnyBytesOfAnySize) {
  const std::string zero(1, '\0');
  const Entries sorted = {{"", "the empty key"},
                          {zero, ""},
                          {zero + zero, zero},
                          {"a", std::string((1 << 20) + 1, 'v')},
                          {"a" + zero + "b", "after a zero"},
                          {std::string(RangeStore::kMaxKeyBytes, 'k'), "the longest key"},
                          {"\x7f", "below the sign bit"},
                          {"\x80", "above it"},
                          {std::string(20, '\xff'), "last"}};
  on_host_and_remotely({.bytes_per_partition = 2 << 20}, [&](RangeStore& store) {
    put_all(store, {sorted.rbegin(), sorted.rend()});
    EXPECT_TRUE(store.scan_from("") == sorted);
    for (const auto& [key, value] : sorted) EXPECT_TRUE(store.get(key) == value);
    std::string kept = "kept";
    EXPECT_FALSE(store.get("a" + zero, kept));
    EXPECT_EQ(kept, "kept");
    for (const auto& entry : sorted) EXPECT_TRUE(store.erase(entry.first));
    EXPECT_FALSE(store.erase(""));
    EXPECT_THAT(store.scan_from(""), IsEmpty());
  });
}

TEST(RangeStore, ALimitedScanSeesPastErasedEntries) {
  on_host_and_remotely(cramped(), [](RangeStore& store) {
    put_all(store, numbered(0, 70));
    for (std::size_t erased = 1; erased <= 60; ++erased) {
      store.erase(padded(erased - 1));
      ASSERT_EQ(store.scan_from("", 3), numbered(erased, erased + 3));
    }
  });
}

TEST(RangeStore, AVisitorMayCallTheStoreOrThrow) {
  on_host_and_remotely(cramped(), [](RangeStore& store) {
    put_all(store, numbered(0, 30));
    Entries visited;
    const auto take = [&](std::string_view key, std::string_view value) {
      EXPECT_EQ(store.scan_from(key, 1).size(), 1U);
      EXPECT_TRUE(store.erase(key));
      visited.emplace_back(key, value);
    };
    EXPECT_EQ(store.for_each({.limit = 20}, take), 20U);
    EXPECT_EQ(visited, numbered(0, 20));
    const auto refuse = [](std::string_view, std::string_view) { throw Error("enough"); };
    EXPECT_EQ(thrown<Error>([&] { store.for_each({}, refuse); }), "enough");
    EXPECT_THAT(thrown<UsageError>([&] { store.for_each({}, nullptr); }), HasSubstr("visitor"));
    EXPECT_EQ(store.scan_from(""), numbered(20, 30));
  });
}

TEST(RangeStore, PartitionsAreAssignedInTurnAndScannedInOrder) {
  run_nodes(3, [](Node& node) {
    RangeStore store(node, "store", cramped({padded(10), padded(20), padded(20) + "+"}, {2, 1}));
    Barrier written(node, "written");
    EXPECT_EQ(store.partitions(), 4U);
    EXPECT_EQ(store.partition_of(padded(9)), 0U);
    EXPECT_EQ(store.partition_of(padded(10)), 1U);
    EXPECT_EQ(store.host_of(""), 2);
    EXPECT_EQ(store.host_of(padded(10)), 1);
    EXPECT_EQ(store.host_of(padded(20)), 2);
    for (auto number = static_cast<std::size_t>(node.rank()); number < 30; number += 3) {
      store.put(padded(number), padded(number));
    }
    written.arrive_and_wait();
    EXPECT_EQ(store.scan_from(""), numbered(0, 30));
    EXPECT_EQ(store.scan(padded(5), padded(20)), numbered(5, 20));
    EXPECT_EQ(store.scan_from(padded(8), 15), numbered(8, 23));
    EXPECT_THAT(store.scan(padded(25), padded(5)), IsEmpty());
  });
}

TEST(RangeStore, PartitionsFollowATopologyOrASubset) {
  run_nodes(3, [](Node& node) {
    RangeOptions options = cramped({"1", "2"});
    const Topology& topology = options.topology.emplace(3, 1);
    const RangeStore placed(node, "placed", options);
    for (Rank user = 0; user < 3; ++user) {
      EXPECT_TRUE(topology.prefers(user, placed.host_of(std::to_string(user))));
    }
    if (node.rank() == 0) return;
    options = cramped();
    options.participants = {1, 2};
    RangeStore pair(node, "pair", options);
    EXPECT_EQ(pair.host_of(""), 1);
    pair.put(std::to_string(node.rank()), "mine");
    EXPECT_EQ(pair.get(std::to_string(node.rank())), "mine");
  });
}

/// A store and a std::map that are given the same random calls.
class Mirror {
 public:
  static constexpr std::size_t kKeys = 2000;

  Mirror(RangeStore& store, Word seed) : store_(store), random_(seed) {}

  void run(int steps) {
    for (int step = 0; step < steps && !::testing::Test::HasFailure(); ++step) {
      // Phases of growth and of decay, so that long stretches of keys are erased.
      const Word erases = step / 20'000 % 2 == 0 ? 1 : 7;
      const Word choice = random_() % 12;
      if (choice < erases) {
        erase(any_key());
      } else if (choice < 8) {
        put(any_key());
      } else if (choice < 10) {
        get(any_key());
      } else {
        scan(any_key());
      }
    }
    EXPECT_EQ(store_.scan_from(""), Entries(model_.begin(), model_.end()));
  }

 private:
  /// Of several lengths, so that some are prefixes of others; a third share a long prefix.
  std::string any_key() {
    const std::size_t number = random_() % kKeys;
    return (number % 3 == 0 ? "5, and a prefix of some length" : "") + std::to_string(number);
  }

  void put(const std::string& key) {
    std::string value = std::to_string(random_());
    value.resize(random_() % (random_() % 64 == 0 ? 700 : 24), '.');
    store_.put(key, value);
    model_[key] = value;
  }

  void erase(const std::string& key) {
    EXPECT_EQ(store_.erase(key), model_.erase(key) == 1) << key;
  }

  void get(const std::string& key) {
    const auto found = model_.find(key);
    EXPECT_EQ(store_.get(key), found == model_.end() ? std::nullopt : std::optional(found->second));
  }

  void scan(const std::string& from) {
    const std::string before = random_() % 2 == 0 ? any_key() : "z";
    const std::size_t limit = random_() % (random_() % 256 == 0 ? 2 * kKeys : 12);
    Entries expected;
    for (auto at = model_.lower_bound(from);
         at != model_.end() && at->first < before && expected.size() < limit; ++at) {
      expected.emplace_back(*at);
    }
    EXPECT_EQ(before == "z" ? store_.scan_from(from, limit) : store_.scan(from, before, limit),
              expected)
        << limit << " from " << from << " before " << before;
  }

  RangeStore& store_;
  std::mt19937_64 random_;
  std::map<std::string, std::string> model_;
};

// A seed buys 5,000 calls, and ten share a store. The middle partition is remote.
TEST(RangeStore, ActsLikeAMapOverAMillionCalls) {
  for (Word seed = 0; seed * 10 < seeds(is_on_shm() ? 200 : 20); ++seed) {
    SCOPED_TRACE(seed);
    run_nodes(2, [seed](Node& node) {
      RangeStore store(node, "store",
                       {.splits = {"3", "4"},
                        .hosts = {0, 1},
                        .bytes_per_partition = 1 << 17,
                        .log_bytes = std::size_t{128} << seed % 7,
                        .index_spacing = 1 + seed % 5 * 8});
      if (node.rank() == 0) Mirror(store, seed).run(scaled(50'000));
    });
  }
}

TEST(RangeStore, AFullStoreLosesNothingAndRecovers) {
  constexpr std::size_t kRoom = 40;
  RangeOptions options = cramped();
  options.bytes_per_partition = kRoom * (16 + RangeStore::kEntryOverhead);
  on_host_and_remotely(options, [](RangeStore& store) {
    const auto refusal = [&](const std::string& key, const std::string& value) {
      return thrown<StoreFullError>([&] { store.put(key, value); });
    };
    EXPECT_THAT(refusal("", std::string(2000, 'v')), HasSubstr("bytes_per_partition"));
    for (std::size_t first = 0; first < 3 * kRoom; first += kRoom) {
      const Entries entries = numbered(first, first + kRoom);
      put_all(store, entries);
      EXPECT_THAT(refusal("", ""), HasSubstr("bytes_per_partition"));
      EXPECT_THAT(refusal(padded(first), "nine long"), HasSubstr("bytes_per_partition"));
      store.put(padded(first), padded(first));  // an overwrite that needs no more room
      EXPECT_EQ(store.scan_from(""), entries);
      for (const auto& entry : entries) EXPECT_TRUE(store.erase(entry.first));
    }
  });
}

TEST(RangeStore, ItsLimitMayExceedTheMachinesMemory) {
  const RangeOptions options = {.bytes_per_partition = RangeStore::kMaxBytesPerPartition};
  on_host_and_remotely(options, [](RangeStore& store) {
    store.put("key", "value");
    EXPECT_EQ(store.get("key"), "value");
  });
}

TEST(RangeStore, OversizedKeysAndValuesAreNamed) {
  const std::string key(RangeStore::kMaxKeyBytes + 1, 'k');
  const std::string value(RangeStore::kMaxValueBytes + 1, 'v');
  on_host_and_remotely(cramped(), [&](RangeStore& store) {
    store.put("kept", "whole");
    EXPECT_THAT(thrown<UsageError>([&] { store.put(key, ""); }), HasSubstr("a key of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.put("kept", value); }), HasSubstr("a value of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.get(key); }), HasSubstr("a key of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.erase(key); }), HasSubstr("a key of"));
    EXPECT_EQ(store.scan("", key), (Entries{{"kept", "whole"}}));
  });
}

TEST(RangeStore, BadOptionsAreNamed) {
  constexpr std::size_t kHuge = std::numeric_limits<std::size_t>::max();
  const std::vector<std::pair<RangeOptions, std::string>> cases = {
      {{.splits = {"b", "a"}}, "ascending order"},
      {{.splits = {"a", "a"}}, "ascending order"},
      {{.hosts = {1}}, "takes no part"},
      {{.hosts = {0}, .topology = Topology(1, 1)}, "topology"},
      {{.topology = Topology(4, 1)}, "topology"},
      {{.bytes_per_partition = 0}, "bytes_per_partition"},
      {{.bytes_per_partition = kHuge}, "bytes_per_partition"},
      {{.log_bytes = 0}, "log_bytes"},
      {{.log_bytes = kHuge}, "log_bytes"},
      {{.versions = 1}, "versions"},
      {{.versions = kHuge}, "versions"},
      {{.stalled_readers = kHuge}, "stalled_readers"},
      {{.patience = std::chrono::milliseconds(-1)}, "patience"},
      {{.patience = std::chrono::milliseconds::max()}, "patience"},
      {{.index_spacing = 0}, "index_spacing"},
      {{.index_spacing = kHuge}, "index_spacing"}};
  run_nodes(1, [&](Node& node) {
    for (const auto& bad : cases) {
      EXPECT_THAT(thrown<UsageError>([&] { const RangeStore store(node, "store", bad.first); }),
                  HasSubstr(bad.second));
    }
    RangeStore store(node, "store", cramped());
    store.put("still", "works");
    EXPECT_EQ(store.get("still"), "works");
  });
}

TEST(RangeStore, NodesThatDisagreeOnTheSplitsAreTold) {
  run_nodes(2, [](Node& node) {
    const RangeOptions options = cramped({padded(static_cast<std::size_t>(node.rank()))});
    EXPECT_THAT(thrown<UsageError>([&] { const RangeStore store(node, "store", options); }),
                HasSubstr("RangeStore("));
  });
}

}  // namespace
}  // namespace farside::testing::ranges
