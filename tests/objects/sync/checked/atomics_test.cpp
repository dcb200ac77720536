#include "farside/objects/atomic.hpp"
#include "farside/objects/versioned.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

TEST(CheckedAtomic, AStoreOnTheHomeErasesNoAddAndIsNotErased) {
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

TEST(CheckedAtomic, ALoadSeesAStoreThatHasReturned) {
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

TEST(CheckedAtomic, ExchangeMakesALock) {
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

using TwoHalves = std::array<std::uint32_t, 2>;

void bump(TwoHalves& pair) { pair = {pair[0] + 1, pair[1] + 1}; }

Word version_of(const Versioned<TwoHalves>::Snapshot& seen) {
  expect(seen.value[0] == seen.version && seen.value[1] == seen.version, "the value is whole");
  return seen.version;
}

TEST(CheckedVersioned, AnOptimisticReadIsWholeOrFails) {
  constexpr Word kFailed = 9;
  const Outcomes outcomes = verify(3, [](Node& node) {
    Versioned<TwoHalves> record(node, "record");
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

TEST(CheckedVersioned, AReadSeesAnUpdateThatHasReturned) {
  verify(3, [](Node& node) {
    Versioned<TwoHalves> record(node, "record", {.home = 2});
    const Region<Word> told(node, "told");
    if (node.rank() == 0) node.put(told.on(1), record.write({1, 1}));
    if (node.rank() != 1) return;
    const Word least = told.local().load();
    expect(version_of(record.read()) >= least);
  });
}

TEST(CheckedVersioned, OneConditionalWriteWinsAndTheLoserSeesIt) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Versioned<TwoHalves> record(node, "record");
    observe(std::to_string(node.rank()), record.write_if(0, {1, 1}));
    expect(version_of(record.read()) == 1);
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"0", 1}, {"1", 0}}, {{"0", 0}, {"1", 1}}}));
}

TEST(CheckedVersioned, AConditionalWriteWaitsForTheVersionThatItGuessed) {
  verify(2, [](Node& node) {
    Versioned<TwoHalves> record(node, "record");
    if (node.rank() == 0) record.update(bump);
    if (node.rank() == 1 && record.write_if(1, {2, 2})) expect(version_of(record.read()) == 2);
  });
}

TEST(CheckedVersioned, AnUpdateThatThrowsPassesItsTurnOn) {
  verify(2, [](Node& node) {
    Versioned<TwoHalves> record(node, "record");
    try {
      const TwoHalves after = record
                                  .update([&](TwoHalves& pair) {
                                    bump(pair);
                                    if (node.rank() == 0) throw std::domain_error("no");
                                  })
                                  .value;
      expect(after == TwoHalves{1, 1});
    } catch (const std::domain_error&) {
      expect(node.rank() == 0);
    }
  });
}

}  // namespace
}  // namespace farside::testing
