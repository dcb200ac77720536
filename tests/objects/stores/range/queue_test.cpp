// Scans skip the leaves that the log has emptied: they stay right, and a queue stays cheap.

#include <algorithm>
#include <map>
#include <random>

#include "entries.hpp"

namespace farside::testing::ranges {
namespace {

/// A store and a std::map that are given the same calls.
class ModelledStore {
 public:
  ModelledStore(RangeStore& store, unsigned seed) : store_(store), random_(seed) {}

  void take_a_step() {
    const std::size_t from = random_() % kKeys;
    const std::size_t count = 1 + random_() % 60;
    switch (random_() % 8) {
      case 0:
        for (std::size_t key = from; key < from + count; ++key) put(key);
        break;
      case 1:
        put(from);
        break;
      case 2:
        for (std::size_t popped = 0; popped < count / 2; ++popped) pop(padded(from / 200 * 200));
        break;
      case 3:
        // The visitor's writes compact the partition under the scan.
        store_.for_each({.from = padded(from), .limit = count / 2},
                        [&](std::string_view key, std::string_view) { erase(std::string(key)); });
        break;
      case 4:
        EXPECT_EQ(store_.get(padded(from)).has_value(), model_.contains(padded(from)));
        break;
      default:
        scan(padded(from), padded(from + random_() % 400), random_() % 2 == 0 ? count : kKeys);
    }
  }

  void put(std::size_t key) {
    const std::string value(random_() % 40, static_cast<char>('a' + random_() % 26));
    store_.put(padded(key), model_[padded(key)] = value);
  }

  static constexpr std::size_t kKeys = 1500;

 private:
  void erase(const std::string& key) { EXPECT_EQ(store_.erase(key), model_.erase(key) == 1); }

  void pop(const std::string& from) {
    for (const auto& [key, value] : scan(from, "z", 1)) erase(key);
  }

  Entries scan(const std::string& from, const std::string& before, std::size_t limit) {
    Entries expected(model_.lower_bound(from), model_.lower_bound(before));
    expected.resize(std::min(expected.size(), limit));
    EXPECT_EQ(store_.scan(from, before, limit), expected);
    return expected;
  }

  RangeStore& store_;
  std::mt19937 random_;
  std::map<std::string, std::string> model_;
};

TEST(RangeQueue, ScansOverErasedStretchesAgreeWithAMap) {
  run_nodes(1, [](Node& node) {
    for (unsigned seed = 0; seed < 6 && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      RangeStore store(node, "store",
                       {.bytes_per_partition = 1 << 18,
                        .log_bytes = std::size_t{128} << seed,
                        .index_spacing = 1 + seed % 3});
      ModelledStore both(store, seed);
      for (std::size_t key = 0; key < ModelledStore::kKeys; ++key) both.put(key);
      for (int step = 0; step < 800 && !HasFailure(); ++step) both.take_a_step();
    }
  });
}

struct QueueUse {
  const char* name;
  std::size_t queues;  ///< Each under a prefix of its own, and popped in turn.
  bool refills;        ///< A push for each pop.
  std::size_t stuck;   ///< Entries at the head that are never erased.
};

/// The bytes that a remote client fetches for a pop.
Word bytes_for_each_pop(const QueueUse& use, std::size_t length, std::size_t pops) {
  Word bytes = 0;
  run_nodes(2, [&](Node& node) {
    RangeStore store(node, "store", {.bytes_per_partition = 8 << 20, .log_bytes = 8 << 10});
    Barrier filled(node, "filled");
    const auto prefix = [&](std::size_t number) { return std::to_string(number % use.queues); };
    const auto push = [&](std::size_t number) {
      store.put(prefix(number) + padded(number), std::string(100, 'x'));
    };
    for (std::size_t number = 0; node.rank() == 0 && number < length; ++number) push(number);
    filled.arrive_and_wait();
    if (node.rank() == 0) return;
    store.get("");
    const Counters before = node.counters();
    for (std::size_t number = 0; number < pops; ++number) {
      const std::string key = store.scan_from(prefix(number), 1 + use.stuck).back().first;
      ASSERT_EQ(key, prefix(number) + padded(number + use.stuck * use.queues));
      store.erase(key);
      if (use.refills) push(length + number);
    }
    bytes = (node.counters() - before).bytes_got / pops;
  });
  return bytes;
}

TEST(RangeQueue, APopFetchesLessThanAPageHoweverLongTheQueue) {
  const std::size_t pops = is_on_shm() ? 3000 : 150;
  for (const QueueUse& use : {QueueUse{"drained", 1, false, 0}, QueueUse{"refilled", 1, true, 0},
                              QueueUse{"three", 3, true, 0}, QueueUse{"stuck", 1, true, 2}}) {
    for (const std::size_t length : {use.refills ? 500U : 4000U, 40'000U}) {
      EXPECT_LE(bytes_for_each_pop(use, length, pops), kPageBytes) << use.name << length;
    }
  }
}

}  // namespace
}  // namespace farside::testing::ranges
