// SharedVar, OwnedVar and StateTable.

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <utility>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

TEST(SharedVar, StoreIsLocalAndBroadcastReachesWhomItNames) {
  run_nodes(3, [](Node& node) {
    SharedVar<int> var(node, "var");
    Barrier barrier(node, "barrier");
    const auto after = [&](auto step) {
      if (node.rank() == 1) step();
      barrier.arrive_and_wait();
      const int seen = var.load();
      barrier.arrive_and_wait();
      return seen;
    };
    EXPECT_EQ(after([&] { var.store(-5); }), node.rank() == 1 ? -5 : 0);
    EXPECT_EQ(after([&] { node.wait(var.broadcast({1, 2})); }), node.rank() == 0 ? 0 : -5);
    EXPECT_EQ(after([&] { var.broadcast(); }), -5);
  });
}

TEST(SharedVar, BroadcastSendsTheValueAtTheCall) {
  run_nodes(2, [](Node& node) {
    using Pair = std::array<std::uint16_t, 2>;
    SharedVar<Pair> var(node, "var");
    Barrier barrier(node, "barrier");
    if (node.rank() == 0) {
      var.store({1, 2});
      var.broadcast();
      var.store({3, 4});
    }
    barrier.arrive_and_wait();
    EXPECT_EQ(var.load(), (node.rank() == 0 ? Pair{3, 4} : Pair{1, 2}));
  });
}

TEST(SharedVar, RefusesAValueThatCouldTear) {
  run_nodes(1, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { const SharedVar<std::array<char, 9>> var(node, "var"); }),
                HasSubstr("could tear; use an OwnedVar"));
  });
}

TEST(SharedVar, SendsNothingIfAReceiverTakesNoPart) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 2) return;
    SharedVar<Word> var(node, "var", {.participants = {0, 1}});
    EXPECT_THAT(thrown<UsageError>([&] {
                  var.broadcast({0, 1, 2});
                }),
                HasSubstr("rank 2, which takes no part"));
    EXPECT_EQ(node.counters().puts, 0);
  });
}

TEST(SharedVar, RefusesNodesThatDisagreeOnTheType) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    if (node.rank() == 0) const SharedVar<double> var(node, "var");
    if (node.rank() == 1) const SharedVar<long> var(node, "var");
  });
  EXPECT_THAT(errors,
              ::testing::Contains(::testing::AllOf(HasSubstr("double"), HasSubstr("long"))));
}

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

struct Row {
  Word round;
  std::array<Word, 9> copies;  // longer than a cache line

  friend bool operator==(const Row&, const Row&) = default;
};

Row row_of(Rank rank, Word round) {
  Row row = {round, {}};
  row.copies.fill(round * (rank + 1));
  return row;
}

TEST(StateTable, KeepsNodesInStepWithWholeRows) {
  const Word rounds = scaled(1000);
  run_nodes(4, [&](Node& node) {
    StateTable<Row> table(node, "table");
    for (Word round = 1; round <= rounds; ++round) {
      table.store(row_of(node.rank(), round));
      table.broadcast();
      for (const Rank rank : table.participants()) {
        const Row row = table.await(rank, [&](const Row& seen) { return seen.round >= round; });
        expect(row.round <= round + 1, "nobody is two rounds ahead");
        expect(row == row_of(rank, row.round), "the row is whole, and that node's");
      }
    }
  });
}

TEST(StateTable, AwaitsAPredicateOverTheRowsOfASubset) {
  run_nodes(4, [](Node& node) {
    if (node.rank() == 1) return;
    StateTable<int> table(node, "table", {.participants = {3, 0, 2}});
    EXPECT_EQ(table.participants(), (Ranks{0, 2, 3}));
    table.store(10 + node.rank());
    table.broadcast();
    table.await([&] {
      return std::ranges::all_of(table.participants(), [&](Rank rank) { return table.load(rank); });
    });
    for (const Rank rank : table.participants()) EXPECT_EQ(table.load(rank), 10 + rank);
    EXPECT_EQ(node.counters().puts, 2);
  });
}

TEST(StateTable, SendsARowOnlyToWhomItNames) {
  run_nodes(3, [](Node& node) {
    StateTable<Row> table(node, "table");
    Barrier sent(node, "sent");
    table.store(row_of(node.rank(), 1));
    table.broadcast({0});
    sent.arrive_and_wait();
    for (const Rank rank : table.participants()) {
      EXPECT_EQ(table.load(rank), row_of(rank, node.rank() == 0 || node.rank() == rank ? 1 : 0));
    }
  });
}

TEST(StateTable, RefusesRanksThatHaveNoRow) {
  run_nodes(2, [](Node& node) {
    if (node.rank() == 1) return;
    StateTable<Word> table(node, "table", {.participants = {0}});
    const auto names_the_table = HasSubstr("table");
    EXPECT_THAT(thrown<UsageError>([&] { return table.load(1); }), names_the_table);
    EXPECT_THAT(thrown<UsageError>([&] { table.await(-1, [](Word) { return true; }); }),
                names_the_table);
    EXPECT_THAT(thrown<UsageError>([&] { table.broadcast({1}); }), names_the_table);
  });
}

}  // namespace
}  // namespace farside::testing
