// What RangeStore's reads cost, by the counters. A reader announces itself by an atomic and a put.

#include <sys/resource.h>

#include "base/system.hpp"
#include "entries.hpp"

namespace farside::testing::ranges {
namespace {

constexpr std::size_t kEntryBytes = 16 + RangeStore::kEntryOverhead;
constexpr std::size_t kLogBytes = 4096;
constexpr Word kLevels = 3;     ///< That these sizes make.
constexpr Word kGetsToPin = 2;  ///< The hints, and a version's header.
constexpr Word kBytesToPin = 128;

/// A host and a reader that take turns, on a store with some entries in scattered order.
class MeteredStore {
 public:
  MeteredStore(Node& node, std::size_t entries)
      : node_(node),
        store_(node, "store", {.bytes_per_partition = 3 << 20, .log_bytes = kLogBytes}),
        turn_(node, "turn") {
    for (std::size_t index = 0; node.rank() == 0 && index < entries; ++index) {
      const std::string key = padded(index * 7919 % entries);
      store_.put(key, key);
    }
  }

  /// Logs a write beyond all other keys.
  void append() { write(1); }
  /// The same, but too long for the log.
  void compact() { write(kLogBytes); }

  /// Has `reader` read, and gives `judge` what that cost.
  void meter(Rank reader, const std::function<void(RangeStore&)>& read,
             const std::function<void(const Counters&)>& judge) {
    turn_.arrive_and_wait();
    if (node_.rank() == reader) {
      node_.global_fence();  // or the barrier's own traffic is counted
      const Counters before = node_.counters();
      read(store_);
      judge(node_.counters() - before);
    }
    turn_.arrive_and_wait();
  }

 private:
  void write(std::size_t bytes) {
    if (node_.rank() == 0) store_.put("z", std::string(bytes, 'v'));
  }

  Node& node_;
  RangeStore store_;
  Barrier turn_;
};

/// On `verbs` each round trip rings one doorbell, and so does the departure, for which nobody
/// waits; a long get that is cut into several requests may ring more. `shm` has no doorbells, and
/// `ofi` counts messages, which its timer may send in the middle of a batch.
auto takes(Word round_trips, Word most_gets, Word atomics = 1) {
  return [=](const Counters& spent) {
    EXPECT_EQ(spent.atomics, atomics);
    EXPECT_EQ(spent.puts, 1U);
    EXPECT_LE(spent.gets, most_gets);
    if (base::environment("FARSIDE_FABRIC") == "ofi") return;
    if (spent.bytes_got > (1 << 20) && spent.requests > spent.operations()) return;
    EXPECT_LE(spent.doorbells, round_trips + 1);
  };
}

class RangeStoreCosts : public ::testing::TestWithParam<std::size_t> {};

TEST_P(RangeStoreCosts, AScanTakesTwoRoundTripsAndOneMoreAfterCompactions) {
  const Entries all = numbered(0, GetParam());
  const auto scan = [&](RangeStore& store) { EXPECT_TRUE(store.scan("0", "1") == all); };
  const auto warm = takes(2, kGetsToPin + kLevels);
  const auto with_tail = takes(2, kGetsToPin + kLevels + 1);
  const auto with_indexes = takes(3, kGetsToPin + 2 * kLevels + 3);
  const auto with_a_row_to_take = takes(4, kGetsToPin + 2 * kLevels + 3, 2);
  run_nodes(2, [&](Node& node) {
    MeteredStore store(node, all.size());
    store.meter(1, scan, with_a_row_to_take);
    store.meter(1, scan, warm);
    for (const int compactions : {1, 20}) {
      for (int done = 0; done < compactions; ++done) store.compact();
      store.meter(1, scan, with_indexes);
      store.meter(1, scan, warm);
      store.append();
      store.meter(1, scan, with_tail);
    }
  });
}

TEST_P(RangeStoreCosts, AShortReadFetchesLittleOfTheStore) {
  constexpr std::size_t kLength = 10;
  constexpr std::size_t kBlockBytes = 24 * (22 + 8) + kEntryBytes;
  const std::size_t size = GetParam();
  const std::size_t from = size / 2;
  const auto scan = [&](RangeStore& store) {
    EXPECT_EQ(store.scan_from(padded(from), kLength),
              numbered(from, std::min(from + kLength, size)));
  };
  const auto get = [&](RangeStore& store) { EXPECT_EQ(store.get(padded(from)), padded(from)); };
  const auto fetches = [](std::size_t most_bytes) {
    return [=](const Counters& spent) { EXPECT_LE(spent.bytes_got, kBytesToPin + most_bytes); };
  };
  run_nodes(2, [&](Node& node) {
    MeteredStore store(node, size);
    const std::size_t piece = kLevels * (kLength * kEntryBytes + 2 * kBlockBytes);
    store.meter(1, scan, fetches(size * kEntryBytes / 20 + kLogBytes + piece));
    store.meter(1, scan, fetches(piece));
    store.meter(1, get, fetches(kLevels * kBlockBytes));
    store.meter(1, get, takes(2, kGetsToPin + kLevels));
  });
}

TEST_P(RangeStoreCosts, AReaderOnTheHostPostsNothing) {
  const auto read = [](RangeStore& store) {
    EXPECT_EQ(store.scan("0", "1").size(), GetParam());
    EXPECT_EQ(store.get(padded(0)), padded(0));
  };
  const auto is_free = [](const Counters& spent) { EXPECT_EQ(spent, Counters{}); };
  run_nodes(2, [&](Node& node) {
    MeteredStore store(node, GetParam());
    store.meter(0, read, is_free);
    store.compact();
    store.meter(0, read, is_free);
  });
}

INSTANTIATE_TEST_SUITE_P(Entries, RangeStoreCosts, ::testing::Values(1, 1000, 100'000),
                         ::testing::PrintToStringParamName());

TEST(RangeStore, RoomThatWasNeverUsedIsNeverTouched) {
  const auto peak_kib = [] {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kib();
  bool is_pinned = false;
  run_nodes(1, [&](Node& node) {
    is_pinned = node.fabric() == "verbs";
    if (!is_pinned) RangeStore(node, "store").put("key", "value");
  });
  if (is_pinned) GTEST_SKIP() << "verbs pins all of it";
  EXPECT_LT(peak_kib() - before, 300 << 10);
}

}  // namespace
}  // namespace farside::testing::ranges
