// Building objects, and lock guards, under the checker.

#include <mutex>

#include "checks.hpp"
#include "farside/objects/locks.hpp"

namespace farside::testing {
namespace {

TEST(CheckedBuilds, AddsNoOrder) {
  const Values seen = values(2, [](Node& node) {
    const Region<Word> x(node, "x");
    if (node.rank() == 0) {
      node.put(x.on(1), 1);
      node.global_fence();
    }
    const Region<Word> later(node, "later");
    if (node.rank() == 1) observe("v", x.local().load());
  });
  EXPECT_EQ(seen, (Values{0, 1}));
}

TEST(CheckedBuilds, LetsSeparateGroupsShareAName) {
  const Values seen = values(4, [](Node& node) {
    const Rank host = node.rank() / 2 * 2;
    const Region<Word> x(node, "x", 1, {.participants = {host, host + 1}, .hosts = {host}});
    const Word before = node.fetch_add(x.on(host), 1);
    if (node.rank() == 3) observe("v", before);
  });
  EXPECT_EQ(seen, (Values{0, 1}));
}

TEST(CheckedAwaits, MayEndWithACompareSwap) {
  verified(1, [](Node& node) {
    const Region<Word> held(node, "held");
    const Region<Word> count(node, "count");
    const auto increment = [&] {
      node.await([&] { return held.local().compare_swap(0, 1) == 0; });
      count.local().store(count.local().load() + 1);
      held.local().store(0);
    };
    Thread other = node.spawn(increment);
    increment();
    other.join();
    expect(count.local().load() == 2);
  });
}

TEST(CheckedAccesses, IgnorePadding) {
  struct Padded {
    char tag;
    Word value;
  };
  const Values seen = values(2, [](Node& node) {
    const Region<Padded> slot(node, "slot");
    if (node.rank() == 0) node.put(slot.on(1), {'a', 7});
    if (node.rank() == 1) observe("v", slot.local().load().value);
  });
  EXPECT_EQ(seen, (Values{0, 7}));
}

TEST(CheckedLockGuards, InOppositeOrdersDeadlockByName) {
  const CheckReport report = check({.nodes = 2}, [](Node& node) {
    StrongLock a(node, "a");
    StrongLock b(node, "b");
    const std::scoped_lock first(node.rank() == 0 ? a : b);
    const std::scoped_lock second(node.rank() == 0 ? b : a);
  });
  const Violation found = report.violation.value_or(Violation());
  EXPECT_EQ(found.kind, Kind::kDeadlock);
  EXPECT_THAT(found.message, HasSubstr("in a.lock()"));
  EXPECT_THAT(found.message, HasSubstr("in b.lock()"));
}

}  // namespace
}  // namespace farside::testing
