#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <utility>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

/// A value whose elements are all equal, unless it is torn.
template <class Value>
Value filled(Word number) {
  Value value;
  value.fill(static_cast<typename Value::value_type>(number));
  return value;
}

template <class Value>
class OwnedVarOf : public ::testing::Test {};
// Less than a word, a word, a word and a bit, and long enough for a reader to be lapped.
using Values = ::testing::Types<std::array<std::uint32_t, 1>, std::array<Word, 1>,
                                std::array<std::uint32_t, 3>, std::array<Word, 512>>;
TYPED_TEST_SUITE(OwnedVarOf, Values);

// The writer never pauses and the readers never yield, so reads are overtaken even on one core.
TYPED_TEST(OwnedVarOf, ReadersSeeWholeValuesAndNeverGoBack) {
  const int loads = scaled(100000);
  constexpr int kChanges = 10;
  std::atomic<int> readers = 2;
  run_nodes(2, [&](Node& node) {
    OwnedVar<TypeParam> var(node, "var", {.owner = 1});
    const Thread reader = node.spawn([&] {
      Word seen = 0;
      bool sound = true;
      for (int load = 0, changes = 0; sound && (load < loads || changes < kChanges); ++load) {
        const TypeParam value = var.load();
        sound = value.front() >= seen && value == filled<TypeParam>(value.front());
        if (std::exchange(seen, value.front()) != value.front()) ++changes;
      }
      EXPECT_TRUE(sound) << "node " << node.rank() << " saw a torn or older value near " << seen;
      --readers;
    });

    std::mt19937 random(1);
    for (Word number = 1; node.rank() == var.owner() && readers > 0; ++number) {
      var.store(filled<TypeParam>(number));
      if (random() % 2 == 0) var.broadcast();  // so that values are skipped
    }
  });
}

using Triple = std::array<Word, 3>;

TEST(OwnedVar, StartsAsZeroAndChangesOnlyWhereItIsSent) {
  run_nodes(3, [](Node& node) {
    OwnedVar<Triple> var(node, "var");
    Barrier barrier(node, "barrier");
    EXPECT_EQ(var.load(), Triple{});
    barrier.arrive_and_wait();
    if (node.rank() == 0) {
      var.store({1, 2, 3});
      var.broadcast({2});
      var.store({4, 5, 6});
      EXPECT_EQ(node.counters(2).puts - node.counters(1).puts, 2);
    }
    barrier.arrive_and_wait();
    const std::array<Triple, 3> expected = {{{4, 5, 6}, {}, {1, 2, 3}}};
    EXPECT_EQ(var.load(), expected[node.rank()]);
  });
}

TEST(OwnedVar, PassesFromThreadToThread) {
  run_nodes(2, [](Node& node) {
    OwnedVar<Triple> var(node, "var");
    for (Word number = 1; node.rank() == 0 && number <= 5; ++number) {
      const Thread writer = node.spawn([&] {
        var.store(filled<Triple>(number));
        var.broadcast();
      });
    }
    EXPECT_EQ(var.await([](const Triple& value) { return value[0] == 5; }), filled<Triple>(5));
  });
}

TEST(OwnedVar, RefusesOtherWriters) {
  run_nodes(2, [](Node& node) {
    OwnedVar<Word> var(node, "var");
    if (node.rank() == 0) return;
    const auto names_the_owner = HasSubstr("rank 1 may not write \"var\"; only its owner, rank 0");
    EXPECT_THAT(thrown<UsageError>([&] { var.store(1); }), names_the_owner);
    EXPECT_THAT(thrown<UsageError>([&] { var.broadcast(); }), names_the_owner);
    EXPECT_EQ(var.load(), 0);
  });
}

TEST(OwnedVar, RefusesAnOwnerThatTakesNoPart) {
  run_nodes(2, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { OwnedVar<Word> var(node, "var", {.owner = 2}); }),
                HasSubstr("the owner of \"var\" is rank 2, which takes no part"));
  });
}

TEST(OwnedVar, AwaitReportsAnOwnerThatFails) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    const OwnedVar<Word> var(node, "var");
    Barrier(node, "built").arrive_and_wait();
    if (node.rank() == 0) throw std::runtime_error("out of coffee");
    var.await([](Word value) { return value != 0; });
  });
  EXPECT_THAT(errors[1], HasSubstr("out of coffee"));
}

}  // namespace
}  // namespace farside::testing
