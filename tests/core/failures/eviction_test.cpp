#include <latch>
#include <thread>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

TEST(Eviction, NothingLandsAfterItEvenFromABulkPut) {
  constexpr std::size_t kWords = 1 << 15;
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    const Region<Word> words(node, "words", kWords);
    if (node.rank() == 1) {
      std::vector<Word> values(kWords);
      for (const Deadline limit = in_ms(60'000); Deadline::clock::now() < limit;) {
        std::ranges::fill(values, values[0] + 1);
        node.put(words.span_on(0), std::span<const Word>(values));
      }
      return;
    }
    node.await([&] { return words.local().load() > 1; });
    node.evict(1);
    std::ranges::fill(words.local_span().view(), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_TRUE(all_equal<Word>(words.local_span(), 0));
    EXPECT_EQ(node.failed_ranks(), Ranks{1});
    node.global_fence();  // it is acknowledged
  });
  EXPECT_EQ(errors[0], "");
  EXPECT_TRUE(mentions(errors[1], {"rank 1", "evicted by rank 0"}));
}

TEST(Eviction, EveryAddThatReturnedTookEffect) {
  Word returned = 0;
  Word landed = 0;
  errors_of(2, [&](Node& node) {
    const Region<Word> count(node, "count");
    for (const Deadline limit = in_ms(60'000);
         node.rank() == 1 && Deadline::clock::now() < limit;) {
      const Word old = node.fetch_add(count.on(0), 1);
      ASSERT_EQ(old, returned++);
    }
    node.await([&] { return count.local().load() > 10; });
    node.evict(1);
    landed = count.local().load();
  });
  EXPECT_LE(returned, landed);
  EXPECT_LE(landed, returned + 1);
}

TEST(Eviction, TheWholeJobHearsAndTheEvictedCannotGoOn) {
  std::latch built(3);
  const std::vector<std::string> errors = errors_of(3, [&](Node& node) {
    const Region<Word> word(node, "word");
    built.arrive_and_wait();
    if (node.rank() == 0) return node.evict(2);
    const Phrases why = {"rank 2", "evicted by rank 0"};
    EXPECT_TRUE(refuses<PeerError>([&] { node.await([] { return false; }); }, why));
    if (node.rank() == 1) return node.acknowledge(2);
    EXPECT_TRUE(refuses<PeerError>([&] { node.put(word.on(1), 1); }, why));
    EXPECT_TRUE(refuses<PeerError>([&] { node.global_fence(1); }, why));
    EXPECT_TRUE(refuses<PeerError>([&] { node.acknowledge_failures(); }, why));
    EXPECT_TRUE(refuses<PeerError>([&] { node.evict(0); }, why));
  });
  EXPECT_EQ(errors[0] + errors[1], "");
  EXPECT_TRUE(mentions(errors[2], {"evicted by rank 0"}));
}

TEST(Eviction, BySeveralAtOnceIsAcknowledgedOnEachAndNamesTheRankOnce) {
  for (int round = 0; round < 5; ++round) {
    std::latch started(4);
    const std::vector<std::string> errors = errors_of(4, [&](Node& node) {
      started.arrive_and_wait();
      if (node.rank() == 3) node.await([] { return false; });
      if (node.rank() != 2) {
        node.evict(3);
        EXPECT_EQ(node.failed_ranks(), Ranks{3});
        node.global_fence();
      }
      const std::string error = thrown<PeerError>([&] { node.await([] { return false; }, {3}); });
      EXPECT_TRUE(error.starts_with("rank 3 failed: it was evicted by rank")) << error;
    });
    EXPECT_EQ(errors[0] + errors[1] + errors[2], "");
  }
}

TEST(Eviction, OfTwoNodesThatEvictEachOtherExactlyOneGoesOn) {
  for (int round = 0; round < 5; ++round) {
    std::latch built(2);
    const std::vector<std::string> errors = errors_of(2, [&](Node& node) {
      const Region<Word> word(node, "word");
      node.read(word.on(next_rank(node)));
      built.arrive_and_wait();
      node.evict(next_rank(node));
      EXPECT_THROW(node.read(word.on(next_rank(node))), PeerError);
    });
    EXPECT_NE(errors[0].empty(), errors[1].empty());
    EXPECT_TRUE(mentions(errors[0] + errors[1], {"evicted"}));
  }
}

TEST(Eviction, OfOneselfOrOfNobodyIsRefused) {
  run_nodes(1, [](Node& node) {
    EXPECT_TRUE(refuses([&] { node.evict(0); }, {"cannot evict itself"}));
    EXPECT_THROW(node.evict(1), RangeError);
    EXPECT_THROW(node.acknowledge(-1), RangeError);
    EXPECT_THROW(node.check_alive({1}), RangeError);
  });
}

}  // namespace
}  // namespace farside::testing
