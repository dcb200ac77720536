// A loop of `try_lock` that poison keeps from ever succeeding must end with an error.

#include <functional>

#include "core/helpers.hpp"
#include "farside/objects/lock_table.hpp"
#include "farside/objects/locks.hpp"

namespace farside::testing {
namespace {

/// Repeats `try_some` until it throws or succeeds, or until it is clear that it will do neither.
std::function<void()> retrying(const std::function<bool()>& try_some) {
  return [try_some] {
    for (int round = 0; round < 3000; ++round) ASSERT_FALSE(try_some());
  };
}

TEST(Poison, EndsALoopThatTriesTwoLocksInTurn) {
  run_nodes(1, [](Node& node) {
    NodeLock first(node, "first");
    NodeLock second(node, "second");
    node.spawn([&] { first.lock(); }).join();
    node.spawn([&] { second.lock(); }).join();
    EXPECT_TRUE(refuses(retrying([&] { return first.try_lock() || second.try_lock(); }),
                        {"try_lock", "when it ended"}));
  });
}

TEST(Poison, EndsALoopThatAlsoTriesAHealthyLockAndSparesThatOne) {
  run_nodes(1, [](Node& node) {
    LockTable table(node, "table", 2);
    node.spawn([&] { table[0].lock(); }).join();
    table[1].lock();
    const auto try_both = [&] {
      EXPECT_NO_THROW(retrying([&] { return table[1].try_lock(); })());
      EXPECT_TRUE(refuses(retrying([&] { return table[0].try_lock() || table[1].try_lock(); }),
                          {"lock 0 of", "when it ended"}));
    };
    node.spawn(try_both).join();
    table[1].unlock();
  });
}

}  // namespace
}  // namespace farside::testing
