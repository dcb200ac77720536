// What RangeStore's reads cost, by the counters. A reader announces itself by an atomic and a put.

#include "base/system.hpp"
#include "entries.hpp"

namespace farside::testing::ranges {
namespace {

constexpr std::size_t kLogBytes = 4096;
constexpr Word kBytesToPin = 24;

/// The levels of inner nodes below the root.
constexpr Word levels_of(std::size_t entries) { return entries > 10'000 ? 1 : 0; }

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
  /// The same twice, and together too long for the log.
  void compact() {
    write(kLogBytes / 2);
    write(kLogBytes / 2);
  }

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
/// waits. `shm` has no doorbells, and
/// `ofi` counts messages, which its timer may send in the middle of a batch.
auto takes(Word round_trips, Word atomics = 1) {
  return [=](const Counters& spent) {
    EXPECT_EQ(spent.atomics, atomics);
    EXPECT_EQ(spent.puts, 1U);
    if (base::environment("FARSIDE_FABRIC") == "ofi") return;
    EXPECT_LE(spent.doorbells, round_trips + 1);
  };
}

class RangeStoreCosts : public ::testing::TestWithParam<std::size_t> {};

TEST_P(RangeStoreCosts, AScanTakesTwoRoundTripsAndAfterCompactionsOneMoreForEachLevel) {
  const Entries last = numbered(GetParam() - std::min<std::size_t>(GetParam(), 10), GetParam());
  const auto scan = [&](RangeStore& store) {
    EXPECT_EQ(store.scan(last.front().first, "1"), last);
  };
  run_nodes(2, [&](Node& node) {
    MeteredStore store(node, GetParam());
    store.meter(1, scan, takes(4 + levels_of(GetParam()), 2));
    store.meter(1, scan, takes(2));
    for (const int compactions : {1, 20}) {
      for (int done = 0; done < compactions; ++done) store.compact();
      store.meter(1, scan, takes(3 + levels_of(GetParam())));
      store.meter(1, scan, takes(2));
      store.append();
      store.meter(1, scan, takes(2));
    }
  });
}

TEST_P(RangeStoreCosts, AShortReadFetchesAFewPagesEvenIfItIsTheFirst) {
  constexpr std::size_t kLength = 10;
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
    store.meter(1, scan, fetches(kLogBytes + (3 + levels_of(size)) * kPageBytes));
    store.meter(1, scan, fetches(2 * kPageBytes));
    store.meter(1, get, fetches(kPageBytes));
    store.meter(1, get, takes(2));
    store.compact();
    store.meter(1, get, takes(3 + levels_of(size)));
    store.compact();  // which leaves the inner node above these keys as it was
    store.meter(1, get, fetches(2 * kPageBytes + kLogBytes / 2 + 64));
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

}  // namespace
}  // namespace farside::testing::ranges
