#include <gmock/gmock.h>

#include <algorithm>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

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
