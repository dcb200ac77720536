#include <mutex>

#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

constexpr Rank kHome = 0;

/// Lock 0 of a table, in the shape of the other locks.
class TableLock {
 public:
  TableLock(Node& node, std::string_view name, const LockOptions& options)
      : table_(node, name, 3, {.strong = options.strong}) {}

  void lock() { table_[0].lock(); }
  bool try_lock() { return table_[0].try_lock(); }
  void unlock() { table_[0].unlock(); }

 private:
  LockTable table_;
};

/// A counter on the home, which that node reaches by CPU.
template <class Lock>
class Counter {
 public:
  Counter(Node& node, const LockOptions& options)
      : node_(node), word_(node, "counter"), lock_(node, "lock", options) {}

  void add() {
    lock_.lock();
    add_and_unlock();
  }

  bool try_add() {
    if (!lock_.try_lock()) return false;
    add_and_unlock();
    return true;
  }

  void await_and_add() {
    node_.await([&] { return lock_.try_lock(); });
    add_and_unlock();
  }

  /// Every node calls it.
  void expect_total(Word total) {
    Barrier(node_, "done").arrive_and_wait();
    if (node_.rank() == kHome) expect(word_.local().load() == total, "no increment is lost");
  }

 private:
  void add_and_unlock() {
    if (node_.rank() == kHome) {
      word_.local().store(word_.local().load() + 1);
    } else {
      node_.put(word_.on(kHome), node_.read(word_.on(kHome)) + 1);
    }
    if constexpr (std::is_same_v<Lock, WeakLock>) node_.global_fence(kHome);
    lock_.unlock();
  }

  Node& node_;
  Region<Word> word_;
  Lock lock_;
};

/// For each node, how often each of its threads adds.
using Plan = std::vector<std::vector<int>>;

void count_asymmetrically(const Plan& plan) {
  Word total = 0;
  for (const auto& threads : plan) {
    for (const int adds : threads) total += static_cast<Word>(adds);
  }
  verify(static_cast<Rank>(plan.size()), [&](Node& node) {
    Counter<AsymmetricLock> counter(node, {.local_budget = 1, .remote_budget = 1});
    std::vector<Thread> threads;
    for (const int adds : plan[static_cast<std::size_t>(node.rank())]) {
      threads.push_back(node.spawn([&counter, adds] {
        for (int count = 0; count < adds; ++count) counter.add();
      }));
    }
    threads.clear();
    counter.expect_total(total);
  });
}

TEST(CheckedAsymmetricLock, ExcludesCohortsThatComeBack) { count_asymmetrically({{2}, {2}}); }
TEST(CheckedAsymmetricLock, HandsOverAtHome) { count_asymmetrically({{1, 1}, {1}}); }
TEST(CheckedAsymmetricLock, HandsOverBetweenNodes) { count_asymmetrically({{1}, {1}, {1}}); }
TEST(CheckedAsymmetricLock, HandsOverWithinANodeAway) { count_asymmetrically({{1}, {1, 1}}); }
TEST(CheckedAsymmetricLock, ExhaustsTheLocalBudget) { count_asymmetrically({{2, 1}, {1}}); }
TEST(CheckedAsymmetricLock, ExhaustsTheRemoteBudget) { count_asymmetrically({{1}, {2}, {1}}); }

TEST(CheckedAsymmetricLock, PassesOnTheQueueWhenATryBacksOut) {
  for (const Rank waiting_node : {0, 1}) {
    verify(2, [waiting_node](Node& node) {
      Counter<AsymmetricLock> counter(node, {});
      {
        const Thread other = node.spawn([&] {
          if (node.rank() != waiting_node) counter.add();
        });
        if (node.rank() == waiting_node || !counter.try_add()) counter.add();
      }
      counter.expect_total(3);
    });
  }
}

template <class Lock>
class CheckedTryLock : public ::testing::Test {};
using AllLocks = ::testing::Types<WeakLock, NodeLock, StrongLock, AsymmetricLock, TableLock>;
TYPED_TEST_SUITE(CheckedTryLock, AllLocks, );

TYPED_TEST(CheckedTryLock, MayWinOrLoseAndExcludes) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Counter<TypeParam> counter(node, {});
    const bool won = counter.try_add();
    observe(node.rank() == kHome ? "home" : "away", won ? 1 : 0);
    if (!won) counter.add();
    counter.expect_total(2);
  });
  EXPECT_TRUE(outcomes.contains({{"home", 1}, {"away", 0}}));
  EXPECT_TRUE(outcomes.contains({{"home", 0}, {"away", 1}}));
  EXPECT_TRUE(outcomes.contains({{"home", 1}, {"away", 1}}));
}

template <class Lock>
class CheckedTicketLock : public ::testing::Test {};
using TicketLocks = ::testing::Types<WeakLock, NodeLock, StrongLock, TableLock>;
TYPED_TEST_SUITE(CheckedTicketLock, TicketLocks, );

TYPED_TEST(CheckedTicketLock, CanBeAwaited) {
  verify(3, [](Node& node) {
    Counter<TypeParam> counter(node, {});
    node.rank() == 2 ? counter.add() : counter.await_and_add();
    counter.expect_total(3);
  });
}

/// Under the lock, `writer` puts two words on `host` and `reader` gets them, both through the NIC.
/// The reader waits for its gets outside.
template <class Lock>
Body pair_on(Rank host, Rank writer, Rank reader, bool strong) {
  return [=](Node& node) {
    const Region<Word> pair(node, "pair", 2);
    const Buffer<Word> got(node, 2);
    Lock lock(node, "lock", {.strong = strong});
    if (node.rank() != writer && node.rank() != reader) return;
    Work work;
    lock.lock();
    for (std::size_t i = 0; i < 2; ++i) {
      const Remote<Word> word = pair.on(host, i);
      work |= node.rank() == writer ? node.put(word, 1) : node.get(got.local(i), word);
    }
    lock.unlock();
    node.wait(work);
    expect(got.local(0).load() == got.local(1).load(), "the pair is whole");
  };
}

template <class Lock>
class CheckedProtection : public ::testing::Test {};
using LocksWithAChoice = ::testing::Types<AsymmetricLock, TableLock>;
TYPED_TEST_SUITE(CheckedProtection, LocksWithAChoice, );

TYPED_TEST(CheckedProtection, CoversTheHome) {
  verify(3, pair_on<TypeParam>(kHome, 1, 2, false));
  verify(2, pair_on<TypeParam>(kHome, kHome, 1, false));
  verify(2, pair_on<TypeParam>(kHome, 1, kHome, false));
}

TYPED_TEST(CheckedProtection, CoversOtherNodesOnlyIfStrong) {
  refute(3, pair_on<TypeParam>(2, 1, 2, false));
  verify(3, pair_on<TypeParam>(2, 1, 2, true));
  verify(3, pair_on<TypeParam>(2, kHome, 1, true));
}

}  // namespace
}  // namespace farside::testing
