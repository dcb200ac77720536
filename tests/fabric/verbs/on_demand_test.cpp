// Regions on demand, by the bytes that the device has registered.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <thread>

#include "core/helpers.hpp"
#include "fabric/verbs/fake/fake.hpp"
#include "farside/objects/range_store.hpp"

namespace farside::testing {
namespace {

constexpr std::size_t kWordsInAMiB = (std::size_t{1} << 20) / sizeof(Word);
constexpr std::size_t kReservedWords = 65'536 * kWordsInAMiB;

class VerbsOnDemand : public ::testing::Test {
 protected:
  static void run(Rank size, const Body& body) { run_nodes(size, body, {.fabric = "verbs"}); }

  static std::size_t registered_mib() { return fake::registered_bytes() >> 20; }
};

TEST_F(VerbsOnDemand, MemoryIsRegisteredAsOperationsReachItAndGoesWithTheRegion) {
  for (const bool is_relaxed : {false, true}) {
    run(2, [&](Node& node) {
      CoreBarrier barrier(node);
      {
        const Region<Word> words(node, "words", kReservedWords,
                                 {.hosts = {0}, .relaxed_ordering = is_relaxed, .on_demand = true});
        if (node.rank() == 0) words.local(20 * kWordsInAMiB).store(7);
        barrier.sync();
        if (node.rank() == 1) {
          node.put(words.on(0, 1), 5);
          EXPECT_EQ(registered_mib(), 0U);
          EXPECT_EQ(node.fetch_add(words.on(0, 3 * kWordsInAMiB), 1), 0U);
          EXPECT_EQ(registered_mib(), 4U);
          EXPECT_EQ(node.read(words.on(0, 20 * kWordsInAMiB)), 7U);
          EXPECT_EQ(registered_mib(), 4U + 32U);
          EXPECT_EQ(node.read(words.on(0, 1)), 5U);
          const auto beyond = Remote<Word>::unpack(words.on(0, kReservedWords - 1).pack() + 8);
          EXPECT_TRUE(
              refuses<RangeError>([&] { node.put(beyond, 1); }, {"68719476736 that it has"}));
        }
      }
      barrier.sync();
      EXPECT_TRUE(node.await_until(in_ms(30'000), [&] { return registered_mib() == 0; }));
    });
  }
}

TEST_F(VerbsOnDemand, ALocalIsRegisteredWhenItIsASourceOrADestination) {
  run(1, [](Node& node) {
    const Region<Word> words(node, "words", kReservedWords, {.on_demand = true});
    const Region<Word> other(node, "other");
    words.local(kWordsInAMiB).store(9);
    node.put(other.on(0), words.local(kWordsInAMiB));
    EXPECT_EQ(registered_mib(), 2U);
    node.wait(node.get(words.local(7 * kWordsInAMiB), other.on(0)));
    EXPECT_EQ(registered_mib(), 2U + 8U);
    EXPECT_EQ(words.local(7 * kWordsInAMiB).load(), 9U);
  });
}

TEST_F(VerbsOnDemand, ThreadsKeepWorkingWhileAnotherGrowsTheWindow) {
  run(2, [](Node& node) {
    const Region<Word> words(node, "words", kReservedWords, {.on_demand = true});
    const auto climb = [&](std::size_t lane) {
      for (std::size_t at = 64; at < 64 * kWordsInAMiB; at += at / 2) {
        node.put(words.on(next_rank(node), at + lane), at);
        EXPECT_EQ(node.read(words.on(next_rank(node), at + lane)), at);
      }
    };
    const Thread other = node.spawn([&] { climb(1); });
    climb(0);
  });
}

TEST_F(VerbsOnDemand, AtTheMemlockLimitAnOperationThrowsAndNothingIsLost) {
  fake::plug({{.counts_memlock = true}});
  run(2, [](Node& node) {
    const Region<Word> words(node, "words", kReservedWords, {.hosts = {0}, .on_demand = true});
    if (node.rank() == 0) return;
    node.put(words.on(0), 3);
    rlimit before = {};
    ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
    const rlimit low = {.rlim_cur = fake::registered_bytes() + (3 << 19),
                        .rlim_max = before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
    node.put(words.on(0, kWordsInAMiB), 4);  // there is room for this, if not for 2 MiB
    EXPECT_TRUE(refuses<ResourceError>([&] { node.put(words.on(0, 2 * kWordsInAMiB), 5); },
                                       {"on rank 0", "ulimit -l"}));
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);
    EXPECT_EQ(node.read(words.on(0, 2 * kWordsInAMiB)), 0U);
    EXPECT_EQ(node.read(words.on(0, kWordsInAMiB)), 4U);
    EXPECT_EQ(node.read(words.on(0)), 3U);
  });
}

TEST_F(VerbsOnDemand, ARangeStoreRegistersAboutWhatItHolds) {
  run(2, [](Node& node) {
    CoreBarrier barrier(node);
    const std::size_t before = fake::registered_bytes();
    RangeStore store(node, "store");
    EXPECT_EQ(store.get("0"), std::nullopt);
    EXPECT_LT(fake::registered_bytes() - before, 1U << 20);
    const std::string value(100'000, 'v');
    for (const char* prefix : {"a", "b", "c"}) {
      barrier.sync();
      for (int key = 0; node.rank() == 0 && key < 30; ++key)
        store.put(prefix + std::to_string(key), value);
      barrier.sync();
      for (int key = 0; node.rank() == 1 && key < 30; ++key) {
        EXPECT_TRUE(store.get(prefix + std::to_string(key)) == value);
        store.erase(prefix + std::to_string(key));
      }
    }
    EXPECT_LT(registered_mib(), 10U);  // the prefixes of up to 4 MiB
  });
}

TEST_F(VerbsOnDemand, AtTheMemlockLimitARangeStoreRefusesAPutAndStaysReadable) {
  fake::plug({{.counts_memlock = true}});
  run(2, [](Node& node) {
    CoreBarrier barrier(node);
    RangeStore store(node, "store");
    const std::string value(100'000, 'v');
    rlimit before = {};
    ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
    if (node.rank() == 0) store.put("0", value);
    barrier.sync();
    EXPECT_TRUE(store.get("0") == value);
    barrier.sync();
    if (node.rank() == 0) {
      const rlimit low = {.rlim_cur = fake::registered_bytes() + (2 << 20),
                          .rlim_max = before.rlim_max};
      ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
      const auto fill = [&] {
        for (int key = 1; key < 100; ++key) store.put(std::to_string(key), value);
      };
      EXPECT_TRUE(refuses<ResourceError>(fill, {"ulimit -l"}));
    }
    barrier.sync();
    int key = 0;
    while (store.get(std::to_string(key)) == value) ++key;
    EXPECT_GT(key, 3);
    barrier.sync();
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);
  });
}

TEST_F(VerbsOnDemand, ReachingFurtherIntoAFailedHostIsAPeerError) {
  const auto body = [](Node& node) {
    const Region<Word> words(node, "words", kReservedWords, {.hosts = {0}, .on_demand = true});
    if (node.rank() == 0) throw Error("the host gives up");
    while (node.failed_ranks().empty()) std::this_thread::yield();
    node.put(words.on(0, kWordsInAMiB), 1);
  };
  EXPECT_THAT(errors_of(2, body, {.fabric = "verbs"})[1],
              ::testing::HasSubstr("the host gives up"));
}

}  // namespace
}  // namespace farside::testing
