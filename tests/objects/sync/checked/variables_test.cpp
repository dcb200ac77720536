#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

struct Pair {
  Word first;
  Word second;
};

Word whole(const Pair& pair) {
  expect(pair.first == pair.second, "the value is whole");
  return pair.first;
}

TEST(CheckedSharedVar, ABroadcastSendsWhatWasStoredBeforeIt) {
  verify(3, [](Node& node) {
    SharedVar<Word> var(node, "var");
    Barrier sent(node, "sent");
    if (node.rank() == 0) {
      var.store(1);
      var.broadcast();
      var.store(2);
    }
    sent.arrive_and_wait();
    expect(var.load() == (node.rank() == 0 ? 2U : 1U));
  });
}

TEST(CheckedOwnedVar, ReadersSeeWholeValuesAndNeverGoBack) {
  verify(3, [](Node& node) {
    OwnedVar<Pair> var(node, "var");
    if (node.rank() == 0) {
      for (Word n = 1; n <= 2; ++n) {
        var.store({n, n});
        var.broadcast();
      }
    } else {
      const Word earlier = whole(var.await([](const Pair& pair) { return whole(pair) != 0; }));
      expect(whole(var.load()) >= earlier, "no older value follows");
    }
  });
}

// There are three slots, so the third and fourth writes reuse one that a slow reader may be in.
const Outcomes kAnyOfFourWrites = {
    {{"seen", 0}}, {{"seen", 1}}, {{"seen", 2}}, {{"seen", 3}}, {{"seen", 4}}};

TEST(CheckedOwnedVar, ARemoteReaderSurvivesBeingLapped) {
  const Outcomes outcomes = verify(3, [](Node& node) {
    OwnedVar<Pair> var(node, "var");
    if (node.rank() == 1) observe("seen", whole(var.load()));
    for (Word n = 1; node.rank() == 0 && n <= 4; ++n) {
      var.store({n, n});
      var.broadcast();
    }
  });
  EXPECT_EQ(outcomes, kAnyOfFourWrites);
}

TEST(CheckedOwnedVar, AReaderOnTheOwnerSurvivesBeingLapped) {
  const Outcomes outcomes = verify(3, [](Node& node) {
    OwnedVar<Pair> var(node, "var");
    if (node.rank() != 0) return;
    const Thread reader = node.spawn([&] { observe("seen", whole(var.load())); });
    for (Word n = 1; n <= 4; ++n) var.store({n, n});
  });
  EXPECT_EQ(outcomes, kAnyOfFourWrites);
}

TEST(CheckedStateTable, EveryNodeReceivesEveryRow) {
  verify(3, [](Node& node) {
    StateTable<Pair> table(node, "table");
    const Word mine = static_cast<Word>(node.rank()) + 1;
    table.store({mine, mine});
    table.broadcast();
    for (const Rank rank : table.participants()) {
      const Pair row = table.await(rank, [](const Pair& pair) { return whole(pair) != 0; });
      expect(row.first == static_cast<Word>(rank) + 1);
    }
  });
}

TEST(CheckedStateTable, AReaderSurvivesBeingLappedAndNeverGoesBack) {
  verify(3, [](Node& node) {
    StateTable<Pair> table(node, "table");
    for (Word n = 1; node.rank() == 1 && n <= 3; ++n) {
      table.store({n, n});
      table.broadcast();
    }
    if (node.rank() != 2) return;
    const Word earlier = whole(table.load(1));
    expect(whole(table.load(1)) >= earlier, "no older row follows");
    expect(whole(table.load(0)) == 0, "the next row is untouched");
  });
}

}  // namespace
}  // namespace farside::testing
