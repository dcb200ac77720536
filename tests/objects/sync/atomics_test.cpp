// Atomic, Versioned and ScRegion: data that any thread of any node may change.

#include <gmock/gmock.h>

#include <cstring>
#include <optional>
#include <random>

#include "farside/objects/atomic.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/sc_region.hpp"
#include "farside/objects/versioned.hpp"
#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

constexpr Rank kContendingNodes = 3;
constexpr Word kContendingThreads = 2 * kContendingNodes;

Word contended_rounds() { return scaled(100) * seeds(1); }

/// Runs `round` on two threads of every node, each with its own seed, and waits for them all.
void contend(Node& node, const std::function<void(std::mt19937&)>& round) {
  Barrier done(node, "done");
  const auto rounds = [&](int seed) {
    std::mt19937 random(seed);
    for (Word left = contended_rounds(); left > 0; --left) round(random);
  };
  Thread other = node.spawn([&] { rounds(kContendingNodes + node.rank()); });
  rounds(node.rank());
  other.join();
  done.arrive_and_wait();
}

TEST(Atomic, LosesNothingUnderAMixOfCalls) {
  run_nodes(kContendingNodes, [](Node& node) {
    Atomic total(node, "total", {.home = 1});
    contend(node, [&](std::mt19937& random) {
      if (random() % 2 == 0) {
        total.fetch_add(total.exchange(0) + 1);
        return;
      }
      Word old = total.load();
      while (total.compare_swap(old, old + 1) != old) old = total.load();
    });
    EXPECT_EQ(total.load(), kContendingThreads * contended_rounds());
  });
}

TEST(Atomic, ALoadOfAnyValueMayBeAwaited) {
  run_nodes(1, [](Node& node) {
    Atomic word(node, "word");
    for (const Word value : {Word{0}, detail::kUnlikelyWord}) {
      word.store(value);
      EXPECT_FALSE(node.await_until(Deadline::min(), [&] { return word.load() != value; }));
    }
  });
}

TEST(Versioned, ReadsAreWholeAndNoUpdateIsLost) {
  using Block = std::array<std::uint8_t, 1001>;
  run_nodes(kContendingNodes, [](Node& node) {
    Versioned<Block> record(node, "record", {.home = 2});
    const auto check = [](const Versioned<Block>::Snapshot& seen) {
      EXPECT_EQ(std::ranges::count(seen.value, seen.version % 256), seen.value.size());
      return seen;
    };
    contend(node, [&](std::mt19937& random) {
      if (const auto seen = record.try_read()) check(*seen);
      if (random() % 2 == 0) {
        const Word mine = check(record.update([](Block& b) { b.fill(b[0] + 1); })).version;
        EXPECT_GE(record.read().version, mine);
        return;
      }
      for (bool is_written = false; !is_written;) {
        auto [block, version] = check(record.read());
        block.fill(block[0] + 1);
        is_written = record.write_if(version, block);
      }
    });
    EXPECT_EQ(check(record.read()).version, kContendingThreads * contended_rounds());
  });
}

TEST(Versioned, SurvivesAnUpdateInsideAnUpdate) {
  run_nodes(1, [](Node& node) {
    Versioned<int> record(node, "record");
    record.write(5);
    const auto nested = [&](int& value) {
      value = record.read().value + 1;
      record.write(7);
    };
    EXPECT_THAT(thrown<UsageError>([&] { record.update(nested); }), HasSubstr("inside an update"));
    EXPECT_EQ(record.read().value, 5);
    EXPECT_FALSE(record.write_if(1, 8));
    EXPECT_FALSE(record.write_if(~Word{0}, 8));
    EXPECT_TRUE(record.write_if(2, 8));
    EXPECT_EQ(record.read().value, 8);
  });
}

TEST(Versioned, RefusesAHomeThatTakesNoPart) {
  EXPECT_THAT(errors_of(1, [](Node& node) { const Versioned<int> v(node, "v", {.home = 3}); }),
              Each(HasSubstr("rank 3, which takes no part")));
}

TEST(ScRegion, CountsStayInOrderAcrossHostsAndRegions) {
  using Pair = std::array<Word, 2>;
  run_nodes(kContendingNodes, [](Node& node) {
    ScRegion<int> begun(node, "begun", 2);
    ScRegion<Pair> ended(node, "ended", 2);
    contend(node, [&](std::mt19937& random) {
      const std::size_t index = random() % 2;
      begun.fetch_add({0, index}, 1);
      Pair old = ended.read({1, index});
      while (ended.compare_swap({1, index}, old, {old[0] + 1, old[1] + 1}) != old) {
        old = ended.read({1, index});
      }
      EXPECT_EQ(old[0], old[1]);
      EXPECT_GT(begun.read({0, index}), old[0]);
    });
    EXPECT_EQ(ended.read({1, 0})[1] + ended.read({1, 1})[1],
              kContendingThreads * contended_rounds());
  });
}

TEST(ScRegion, ANarrowElementWrapsAndStillCompares) {
  run_nodes(1, [](Node& node) {
    ScRegion<std::int8_t> memory(node, "memory");
    memory.write({0}, -1);
    EXPECT_EQ(memory.fetch_add({0}, 3), -1);
    EXPECT_EQ(memory.compare_swap({0}, 2, -7), 2);
    EXPECT_EQ(memory.exchange({0}, 0), -7);
  });
}

template <class Holder>
struct Lease {
  bool taken;
  Holder holder;
};

template <class Holder>
void expect_padding_to_be_ignored(Node& node) {
  std::array<Lease<Holder>, 3> leases;
  for (int index = 0; Lease<Holder> & lease : leases) {
    std::memset(&lease, ++index, sizeof lease);
    lease.taken = true;
    lease.holder = index == 3 ? 4 : 3;
  }
  ScRegion<Lease<Holder>> memory(node, "memory");
  memory.write({0}, leases[0]);
  const std::string error =
      thrown<UsageError>([&] { memory.compare_swap({0}, leases[1], leases[2]); });
  EXPECT_EQ(memory.read({0}).holder, detail::kCanClearPadding ? 4 : 3);
  EXPECT_THAT(error, HasSubstr(detail::kCanClearPadding ? "nothing was thrown" : "padding"));
}

TEST(ScRegion, PaddingDoesNotDefeatACompareSwap) {
  run_nodes(1, expect_padding_to_be_ignored<int>);
  run_nodes(1, expect_padding_to_be_ignored<long>);
}

TEST(ScRegion, SwapsAnEqualValueOfOtherBytes) {
  run_nodes(1, [](Node& node) {
    ScRegion<std::optional<long>> memory(node, "memory");
    std::optional<long> emptied = 5;
    emptied.reset();
    memory.write({0}, emptied);
    EXPECT_EQ(memory.compare_swap({0}, 5, 6), std::nullopt);
    EXPECT_EQ(memory.compare_swap({0}, std::nullopt, 7), std::nullopt);
    EXPECT_EQ(memory.read({0}), 7);

    ScRegion<double> number(node, "number");
    number.compare_swap({0}, -0.0, 1.5);
    EXPECT_EQ(number.read({0}), 1.5);

    struct Point {
      float x, y;
    };
    ScRegion<std::array<Point, 2>> points(node, "points");  // no padding, and no `==`
    points.compare_swap({0}, {}, {{{1, 2}, {3, 4}}});
    EXPECT_EQ(points.read({0})[1].y, 4);
  });
}

TEST(ScRegion, RefusesALocationThatItDoesNotHave) {
  run_nodes(2, [](Node& node) {
    ScRegion<std::array<int, 3>> memory(node, "memory", 2, {.hosts = {1}});
    EXPECT_THAT(thrown<RangeError>([&] { memory.write({1, 2}, {}); }), HasSubstr("memory"));
    EXPECT_THAT(thrown<Error>([&] { memory.write({0, 0}, {}); }), HasSubstr("memory"));
    memory.write({1, 1}, {1, 2, 3});
    EXPECT_EQ(memory.read({1, 1})[2], 3);
  });
}

}  // namespace
}  // namespace farside::testing
