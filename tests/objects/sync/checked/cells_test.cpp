#include "farside/objects/atomic.hpp"
#include "farside/objects/group.hpp"
#include "farside/objects/versioned.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

TEST(Atomic, AStoreOnTheHomeErasesNoAddAndIsNotErased) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Atomic word(node, "word");
    if (node.rank() == 1) return observe("added to", word.fetch_add(1));
    word.store(10);
    observe("loaded", word.load());
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"added to", 0}, {"loaded", 10}},
                                {{"added to", 10}, {"loaded", 10}},
                                {{"added to", 10}, {"loaded", 11}}}));
}

TEST(Atomic, ALoadSeesAStoreThatHasReturned) {
  verify(3, [](Node& node) {
    Atomic word(node, "word", {.home = 2});
    const Region<Word> told(node, "told");
    if (node.rank() == 0) {
      word.store(1);
      node.put(told.on(1), 1);
    }
    if (node.rank() == 1 && told.local().load() == 1) expect(word.load() == 1);
  });
}

TEST(Atomic, ExchangeMakesALock) {
  verify(3, [](Node& node) {
    Atomic taken(node, "taken");
    Atomic inside(node, "inside", {.home = 1});
    if (node.rank() == 2) return;
    node.await([&] { return taken.compare_swap(0, 1) == 0; });
    expect(inside.exchange(1) == 0);
    inside.store(0);
    taken.store(0);
  });
}

using Pair = std::array<std::uint32_t, 2>;

void bump(Pair& pair) { pair = {pair[0] + 1, pair[1] + 1}; }

Word version_of(const Versioned<Pair>::Snapshot& seen) {
  expect(seen.value[0] == seen.version && seen.value[1] == seen.version, "the value is whole");
  return seen.version;
}

TEST(Versioned, AnOptimisticReadIsWholeOrFails) {
  constexpr Word kFailed = 9;
  const Outcomes outcomes = verify(3, [](Node& node) {
    Versioned<Pair> record(node, "record");
    if (node.rank() != 2) {
      version_of(record.update(bump));
      return;
    }
    const auto seen = record.try_read();
    expect(node.counters().gets == 1);
    observe("v", seen ? version_of(*seen) : kFailed);
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"v", 0}}, {{"v", 1}}, {{"v", 2}}, {{"v", kFailed}}}));
}

TEST(Versioned, AReadSeesAnUpdateThatHasReturned) {
  verify(3, [](Node& node) {
    Versioned<Pair> record(node, "record", {.home = 2});
    const Region<Word> told(node, "told");
    if (node.rank() == 0) node.put(told.on(1), record.write({1, 1}));
    if (node.rank() != 1) return;
    const Word least = told.local().load();
    expect(version_of(record.read()) >= least);
  });
}

TEST(Versioned, OneConditionalWriteWinsAndTheLoserSeesIt) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Versioned<Pair> record(node, "record");
    observe(std::to_string(node.rank()), record.write_if(0, {1, 1}));
    expect(version_of(record.read()) == 1);
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"0", 1}, {"1", 0}}, {{"0", 0}, {"1", 1}}}));
}

TEST(Versioned, AConditionalWriteWaitsForTheVersionThatItGuessed) {
  verify(2, [](Node& node) {
    Versioned<Pair> record(node, "record");
    if (node.rank() == 0) record.update(bump);
    if (node.rank() == 1 && record.write_if(1, {2, 2})) expect(version_of(record.read()) == 2);
  });
}

TEST(Versioned, AnUpdateThatThrowsPassesItsTurnOn) {
  verify(2, [](Node& node) {
    Versioned<Pair> record(node, "record");
    try {
      const Pair after = record
                             .update([&](Pair& pair) {
                               bump(pair);
                               if (node.rank() == 0) throw std::domain_error("no");
                             })
                             .value;
      expect(after == Pair{1, 1});
    } catch (const std::domain_error&) {
      expect(node.rank() == 0);
    }
  });
}

TEST(Group, BroadcastsFromEveryRootInPieces) {
  for (const Rank nodes : {1, 2, 3, 7}) {
    verify(nodes, [](Node& node) {
      Group group(node, "group", {.piece_bytes = 16});
      for (Rank root = 0; root < node.size(); ++root) {
        const Word me = node.rank();
        std::array<Word, 3> data = {me, me + 10, me + 20};
        group.broadcast(std::span(data), root);
        const Word theirs = root;
        expect(data == std::array{theirs, theirs + 10, theirs + 20});
      }
    });
  }
}

/// Associative but not commutative: it joins runs of ranks that touch.
Pair join(const Pair& lower, const Pair& higher) {
  return lower[1] == higher[0] ? Pair{lower[0], higher[1]} : Pair{};
}

TEST(Group, ReducesInTheOrderOfRanks) {
  for (const Rank nodes : {1, 2, 4, 5, 7, 16}) {
    verify(nodes, [](Node& node) {
      Group group(node, "group", {.piece_bytes = 8});
      const std::uint32_t me = node.rank();
      const std::uint32_t size = node.size();
      expect(group.all_reduce(Pair{me, me + 1}, join) == Pair{0, size});
      expect(group.all_reduce(me, Max()) == size - 1);
    });
  }
}

TEST(Group, AnotherThreadMayMakeTheNextCall) {
  verify(3, [](Node& node) {
    Group group(node, "group");
    expect(group.all_reduce(1, Sum()) == 3);
    node.spawn([&] { expect(group.all_reduce(2, Sum()) == 6); }).join();
    expect(group.broadcast(node.rank(), 2) == 2);
  });
}

TEST(Group, AllHearOfAMismatchWhereverItIs) {
  for (Rank odd = 0; odd < 6; ++odd) {
    verify(6, [odd](Node& node) {
      Group group(node, "group");
      try {
        std::ignore = group.broadcast(1, node.rank() == odd ? 1 : 5);
        expect(false, "the call throws");
      } catch (const UsageError&) {
      }
      expect(group.all_reduce(1, Sum()) == 6);
    });
  }
}

}  // namespace
}  // namespace farside::testing
