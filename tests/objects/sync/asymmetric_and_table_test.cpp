// What AsymmetricLock shares with the other locks is tested beside them, in locks_test.cpp.

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <random>

#include "farside/objects/asymmetric_lock.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/lock_table.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;

constexpr int kNodes = 3;
constexpr int kThreads = 2;

/// For each seed, runs a job whose threads call `client`, which adds to counters under a lock.
/// No increment may be lost.
template <class Build, class Client>
void stress(Build build, Client client) {
  const int rounds = scaled(300);
  for (int seed = 0; seed < static_cast<int>(seeds(2)); ++seed) {
    std::atomic<Word> added = 0;
    run_nodes(kNodes, [&](Node& node) {
      const Region<Word> counter(node, "counter");
      auto lock = build(node, seed);
      std::vector<Thread> pool;
      pool.reserve(kThreads);
      for (int thread = 0; thread < kThreads; ++thread) {
        pool.push_back(node.spawn([&, thread] {
          std::mt19937 random((seed * kNodes + node.rank()) * kThreads + thread);
          const auto add = [&](Rank host) {
            node.put(counter.on(host), node.read(counter.on(host)) + 1);
            ++added;
          };
          for (int round = 0; round < rounds; ++round) client(lock, seed, random, add);
        }));
      }
      pool.clear();
      Barrier(node, "done").arrive_and_wait();
      Word total = 0;
      for (Rank host = 0; host < kNodes; ++host) total += node.read(counter.on(host));
      EXPECT_EQ(total, added) << "seed " << seed;
    });
    EXPECT_GT(added, 0);
  }
}

TEST(AsymmetricLock, LosesNoIncrement) {
  stress(
      [](Node& node, int seed) {
        return AsymmetricLock(
            node, "lock",
            {.local_budget = 1 + seed % 3, .remote_budget = 1 + seed % 5, .strong = seed % 2 == 1});
      },
      [](AsymmetricLock& lock, int seed, std::mt19937& random, const auto& add) {
        if (random() % 4 != 0 || !lock.try_lock()) lock.lock();
        add(seed % 2 == 1 ? static_cast<Rank>(random() % kNodes) : 0);
        lock.unlock();
      });
}

TEST(AsymmetricLock, CostsTheHomeNothingAndOthersThreeOperations) {
  run_nodes(2, [](Node& node) {
    AsymmetricLock lock(node, "lock");
    Barrier step(node, "step");
    const auto cost_of = [&](int threads, int rounds) {
      const Counters before = node.counters();
      std::vector<Thread> pool;
      pool.reserve(threads);
      for (int thread = 0; thread < threads; ++thread) {
        pool.push_back(node.spawn([&] {
          for (int round = 0; round < rounds; ++round) const std::scoped_lock guard(lock);
        }));
      }
      pool.clear();
      return node.counters() - before;
    };
    const Counters contended = cost_of(3, scaled(300));
    step.arrive_and_wait();
    if (node.rank() == 0) {
      EXPECT_EQ(contended, Counters{});
    } else {
      EXPECT_EQ(cost_of(1, 1).operations(), 3);
    }
  });
}

/// Node `busy` holds the lock with six more threads in line, and then a thread of the other node
/// comes. Returns how many of the six enter before it.
int handovers_before_other_cohort(Rank busy, const LockOptions& options) {
  constexpr int kInLine = 6;
  std::atomic<int> entered = 0;
  std::atomic<int> before_other = -1;
  const Body body = [&](Node& node) {
    AsymmetricLock lock(node, "lock", options);
    Barrier step(node, "step");
    std::vector<Thread> pool;
    const auto line_up = [&](const std::function<void()>& inside) {
      pool.push_back(node.spawn([&lock, inside] {
        const std::scoped_lock guard(lock);
        inside();
      }));
      EXPECT_TRUE(comes_true([&] {
        return std::ranges::count(node.describe_waits(), '"') == 2 * std::ssize(pool);
      })) << "each thread in line names the lock: "
          << node.describe_waits();
    };
    if (node.rank() == busy) {
      lock.lock();
      for (int thread = 0; thread < kInLine; ++thread) line_up([&] { ++entered; });
    }
    step.arrive_and_wait();
    if (node.rank() != busy) line_up([&] { before_other = entered.load(); });
    step.arrive_and_wait();
    if (node.rank() == busy) lock.unlock();
  };
  run_nodes(2, body, {.fabric = "shm"});  // where a thread that waits has nothing in flight
  return before_other;
}

TEST(AsymmetricLock, LetsTheOtherCohortInOnceABudgetIsSpent) {
  EXPECT_EQ(handovers_before_other_cohort(0, {}), 5);
  EXPECT_EQ(handovers_before_other_cohort(0, {.local_budget = 1}), 1);
  EXPECT_EQ(handovers_before_other_cohort(1, {.remote_budget = 3}), 3);
  EXPECT_EQ(handovers_before_other_cohort(1, {}), 6);
}

TEST(AsymmetricLock, RefusesABudgetOfZero) {
  run_nodes(1, [](Node& node) {
    for (const LockOptions& options : {LockOptions{.local_budget = 0}, {.remote_budget = 0}}) {
      EXPECT_THAT(thrown<UsageError>([&] { const AsymmetricLock lock(node, "gate", options); }),
                  AllOf(HasSubstr("budget 0"), HasSubstr("at least 1")));
    }
    AsymmetricLock lock(node, "gate");
    const std::scoped_lock guard(lock);
  });
}

TEST(LockTable, LosesNoIncrementUnderTwoLocksInAnyOrder) {
  stress([](Node& node,
            int seed) { return LockTable(node, "locks", kNodes, {.strong = seed % 2 == 1}); },
         [](LockTable& table, int seed, std::mt19937& random, const auto& add) {
           const std::size_t index = random() % kNodes;
           auto one = table[index];
           auto other = table[(index + 1 + random() % 2) % kNodes];
           const std::scoped_lock both(one, other);
           add((one.home() + seed % 2) % kNodes);  // a strong lock guards its neighbour's word
           add((other.home() + seed % 2) % kNodes);
         });
}

TEST(LockTable, SpreadsAMillionLocksOverItsParticipants) {
  constexpr std::size_t kLocks = 1'000'001;
  run_nodes(3, [](Node& node) {
    if (node.rank() == 0) return;
    LockTable table(node, "locks", kLocks, {.participants = {1, 2}});
    EXPECT_EQ(node.counters().operations(), 0);
    EXPECT_EQ(table[0].home(), 1);
    EXPECT_EQ(table[kLocks - 2].home(), 2);

    const std::vector<std::size_t> indices = {kLocks - 1, 0, 2, kLocks - 2, 1};
    for (const std::size_t index : indices) table[index].lock();
    node.spawn([&] {
          for (const std::size_t index : indices) EXPECT_FALSE(table[index].try_lock());
        })
        .join();
    for (const std::size_t index : indices) table[index].unlock();
  });
}

TEST(LockTable, RefusesBadInputAndStaysUsable) {
  run_nodes(1, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { const LockTable none(node, "locks", 0); }),
                HasSubstr("at least 1"));
    LockTable table(node, "locks", 4);
    EXPECT_THAT(thrown<RangeError>([&] { table[4].lock(); }),
                HasSubstr("has no lock 4; choose from 0 to 3"));
    table[2].lock();
    EXPECT_THAT(thrown<UsageError>([&] { table[2].lock(); }), HasSubstr("already holds lock 2"));
    table[1].unlock();
    EXPECT_THAT(thrown<UsageError>([&] { table[3].lock(); }),
                HasSubstr("unlocked lock 1 of \"locks\" but does not hold it"));
    table[2].unlock();
    for (std::size_t index = 0; index < table.size(); ++index) EXPECT_TRUE(table[index].try_lock());
  });
}

TEST(LockTable, AHandleThatOutlivesItsTableIsRefused) {
  run_nodes(2, [](Node& node) {
    std::optional<LockTable> table(std::in_place, node, "locks", 4);
    const LockTable::Handle stale = (*table)[3];
    const auto expect_refused = [&] {
      const auto names_the_cause = HasSubstr("the table of lock 3 was destroyed");
      EXPECT_THAT(thrown<UsageError>([&] { stale.lock(); }), names_the_cause);
      EXPECT_THAT(thrown<UsageError>([&] { return stale.try_lock(); }), names_the_cause);
      EXPECT_THAT(thrown<UsageError>([&] { return stale.home(); }), names_the_cause);
      stale.unlock();
    };
    table.reset();
    expect_refused();

    table.emplace(node, "locks", 4);  // at the same address
    const LockTable::Handle fresh = (*table)[3];
    const std::lock_guard held(fresh);
    expect_refused();
    EXPECT_THAT(thrown<UsageError>([&] { fresh.lock(); }), HasSubstr("already holds lock 3"));
  });
}

TEST(LockTable, RefusesNodesThatDisagreeOnTheSize) {
  EXPECT_THAT(
      errors_of(2, [](Node& node) { const LockTable table(node, "locks", 3 + node.rank()); }),
      Contains(AllOf(HasSubstr("size=3"), HasSubstr("size=4"))));
}

TEST(LockTable, ReportsAHolderThatFails) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    LockTable table(node, "locks", 2);
    Barrier held(node, "held");
    if (node.rank() == 1) table[0].lock();
    held.arrive_and_wait();
    if (node.rank() == 1) throw std::runtime_error("out of coffee");
    node.await([&] { return table[0].try_lock(); });
    ADD_FAILURE() << "took a lock that was never released";
  });
  EXPECT_THAT(errors, Each(HasSubstr("out of coffee")));
}

}  // namespace
}  // namespace farside::testing
