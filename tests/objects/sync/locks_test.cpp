#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;

/// Has `threads` threads of this node run `body` `rounds` times each.
void repeat_on_threads(Node& node, int threads, int rounds, const std::function<void()>& body) {
  std::vector<Thread> pool;
  pool.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    pool.push_back(node.spawn([&] {
      for (int round = 0; round < rounds; ++round) body();
    }));
  }
}

/// Counts the threads inside a critical section. The nodes of a test share a process.
class Section {
 public:
  void visit() {
    expect(inside_++ == 0, "nobody else holds the lock");
    if (++visits_ % 16 == 0) std::this_thread::yield();  // give others a chance to enter
    --inside_;
  }
  [[nodiscard]] int visits() const { return visits_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> visits_ = 0;
};

template <class Lock>
class EveryLock : public ::testing::Test {};
using Locks = ::testing::Types<WeakLock, NodeLock, StrongLock, AsymmetricLock>;
TYPED_TEST_SUITE(EveryLock, Locks);

TYPED_TEST(EveryLock, ExcludesThreadsOfAllNodes) {
  const int rounds = scaled(300);
  Section section;
  run_nodes(3, [&](Node& node) {
    TypeParam lock(node, "lock", {.home = 1});
    repeat_on_threads(node, 2, rounds, [&] {
      const std::scoped_lock guard(lock);
      section.visit();
    });
  });
  EXPECT_EQ(section.visits(), 3 * 2 * rounds);
}

TYPED_TEST(EveryLock, ServesASubset) {
  const int rounds = scaled(500);
  Section section;
  run_nodes(4, [&](Node& node) {
    if (node.rank() % 2 == 0) return;
    TypeParam lock(node, "lock", {.home = 3, .participants = {3, 1}});
    repeat_on_threads(node, 1, rounds, [&] {
      const std::scoped_lock guard(lock);
      section.visit();
    });
    EXPECT_EQ(node.counters(0).operations() + node.counters(2).operations(), 0);
  });
  EXPECT_EQ(section.visits(), 2 * rounds);
}

TYPED_TEST(EveryLock, ServesEveryThreadIndexAndOutlivesItsThreads) {
  Section section;
  const Body body = [&](Node& node) {
    TypeParam lock(node, "lock");
    const auto visit = [&] {
      const std::scoped_lock guard(lock);
      section.visit();
    };
    for (int generation = 0; generation < 5; ++generation) {
      visit();
      repeat_on_threads(node, node.max_threads() - 1, 2, visit);
    }
  };
  run_nodes(2, body, {.max_threads = 4});
  EXPECT_EQ(section.visits(), 2 * 5 * (1 + 3 * 2));
}

TYPED_TEST(EveryLock, RefusesToBeLockedTwiceAndStaysHeld) {
  run_nodes(1, [](Node& node) {
    TypeParam lock(node, "gate");
    lock.lock();
    EXPECT_THAT(thrown<UsageError>([&] { lock.lock(); }), HasSubstr("already holds lock \"gate\""));
    lock.unlock();
    const std::scoped_lock again(lock);
  });
}

TYPED_TEST(EveryLock, IsTriedWithoutWaitingForItsHolder) {
  run_nodes(3, [](Node& node) {
    TypeParam lock(node, "gate");
    Barrier step(node, "step");
    for (Rank holder = 0; holder < node.size(); ++holder) {
      if (node.rank() == holder) {
        EXPECT_TRUE(lock.try_lock());
        EXPECT_THAT(thrown<UsageError>([&] { return lock.try_lock(); }),
                    HasSubstr("already holds"));
      }
      step.arrive_and_wait();
      node.spawn([&] { EXPECT_FALSE(lock.try_lock()); }).join();
      step.arrive_and_wait();
      if (node.rank() == holder) lock.unlock();
      step.arrive_and_wait();
    }
  });
}

TYPED_TEST(EveryLock, IsTakenWithAnotherInEitherOrder) {
  const int rounds = scaled(100);
  Section section;
  run_nodes(2, [&](Node& node) {
    TypeParam mine(node, "a");
    TypeParam yours(node, "b", {.home = 1});
    repeat_on_threads(node, 2, rounds, [&] {
      const std::scoped_lock both(node.rank() == 0 ? mine : yours, node.rank() == 0 ? yours : mine);
      section.visit();
    });
  });
  EXPECT_EQ(section.visits(), 2 * 2 * rounds);
}

TYPED_TEST(EveryLock, ReportsAnUnlockByAnotherThreadAtThatThreadsNextCall) {
  run_nodes(1, [](Node& node) {
    TypeParam lock(node, "gate");
    lock.lock();
    node.spawn([&] {
          lock.unlock();
          EXPECT_THAT(thrown<UsageError>([&] { lock.lock(); }),
                      HasSubstr("unlocked \"gate\" but does not hold it"));
        })
        .join();
    lock.unlock();
    const std::scoped_lock again(lock);
  });
}

TYPED_TEST(EveryLock, IsReleasedThoughAnErrorIsPending) {
  run_nodes(2, [](Node& node) {
    TypeParam lock(node, "gate");
    lock.lock();
    TypeParam other(node, "other" + std::to_string(node.rank()),
                    {.home = node.rank(), .participants = {node.rank()}});
    other.unlock();
    lock.unlock();
    EXPECT_THAT(thrown<UsageError>([&] { node.global_fence(); }), HasSubstr("\"other"));
    const std::scoped_lock again(lock);
  });
}

TYPED_TEST(EveryLock, RefusesAHomeThatTakesNoPart) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 0) return;
    EXPECT_THAT(thrown<UsageError>([&] {
                  TypeParam lock(node, "gate", {.participants = {1, 2}});
                }),
                HasSubstr("the home of \"gate\" is rank 0, which takes no part; choose from 1, 2"));
  });
}

TYPED_TEST(EveryLock, RefusesNodesThatDisagreeOnTheHome) {
  EXPECT_THAT(errors_of(2, [](Node& node) { TypeParam lock(node, "gate", {.home = node.rank()}); }),
              Contains(AllOf(HasSubstr("home=0"), HasSubstr("home=1"))));
}

TYPED_TEST(EveryLock, ReportsAHolderThatFails) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    TypeParam lock(node, "lock");
    Barrier held(node, "held");
    if (node.rank() == 1) lock.lock();
    held.arrive_and_wait();
    if (node.rank() == 1) throw std::runtime_error("out of coffee");
    lock.lock();
    ADD_FAILURE() << "took a lock that was never released";
  });
  EXPECT_THAT(errors, Each(HasSubstr("out of coffee")));
}

/// Threads of three nodes add to a counter on `host`, under a lock whose home is node 1.
template <class Lock>
void count_under_lock(Rank host) {
  const int rounds = scaled(300);
  run_nodes(3, [&](Node& node) {
    const Region<Word> counter(node, "counter");
    Lock lock(node, "lock", {.home = 1});
    Barrier done(node, "done");
    repeat_on_threads(node, 2, rounds, [&] {
      const std::scoped_lock guard(lock);
      node.put(counter.on(host), node.read(counter.on(host)) + 1);
    });
    done.arrive_and_wait();
    EXPECT_EQ(node.read(counter.on(host)), 3 * 2 * rounds);
  });
}

TEST(NodeLock, ProtectsMemoryOnItsHome) { count_under_lock<NodeLock>(1); }
TEST(NodeLock, RefusesToBeStrong) {
  run_nodes(1, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { const NodeLock lock(node, "gate", {.strong = true}); }),
                HasSubstr("use a StrongLock"));
  });
}
TEST(StrongLock, ProtectsMemoryAnywhere) { count_under_lock<StrongLock>(2); }

/// The checker never takes the inline path, so this tries its fence: each node stores to its own
/// word under a lock of its own, and then loads the other's.
TEST(StrongLock, UnlockingIsAMemoryFence) {
  const auto rounds = static_cast<std::size_t>(scaled(20'000));
  std::array<std::atomic<std::size_t>, 2> stored = {};
  std::array<std::vector<bool>, 2> missed;
  run_nodes(2, [&](Node& node) {
    const Rank me = node.rank();
    StrongLock lock(node, "lock" + std::to_string(me), {.home = me, .participants = {me}});
    Barrier start(node, "start");
    for (std::size_t round = 1; round <= rounds; ++round) {
      lock.lock();
      start.arrive_and_wait();
      stored[me].store(round, std::memory_order_release);
      lock.unlock();
      missed[me].push_back(stored[1 - me].load(std::memory_order_acquire) < round);
    }
  });
  for (std::size_t round = 0; round < rounds; ++round) {
    ASSERT_FALSE(missed[0][round] && missed[1][round]) << "in round " << round;
  }
}

TEST(WeakLock, CostsOneAtomicAndAPutToEachOtherNode) {
  run_nodes(3, [](Node& node) {
    WeakLock lock(node, "lock");
    const Counters before = node.counters();
    lock.lock();
    lock.unlock();
    const Counters cost = node.counters() - before;
    EXPECT_EQ(cost.atomics, 1);
    EXPECT_EQ(cost.puts, 2);
    EXPECT_EQ(cost.gets, 0);
  });
}

TEST(ReplicatedTicketLock, ExcludesWhileTicketsWrapPastAnIdleRow) {
  constexpr int kTicketBits = 5;
  const int rounds = std::max(scaled(1000), 2 << kTicketBits);
  Section section;
  run_nodes(3, [&](Node& node) {
    const Object lock(node, "lock", "ReplicatedTicketLock");
    detail::ReplicatedTicketLock queue(lock, 0, Where::current(), kTicketBits);
    Barrier idle(node, "idle");
    detail::ThreadLockState state;
    const auto visit = [&] {
      queue.wait_until_served(state, queue.draw(state));
      section.visit();
      node.global_fence();
      queue.leave(state);
    };
    if (node.rank() == 0) visit();
    idle.arrive_and_wait();
    for (int round = 0; node.rank() != 0 && round < rounds; ++round) visit();
    idle.arrive_and_wait();
    visit();
    EXPECT_GT(state.ticket, 2 * rounds);
  });
  EXPECT_EQ(section.visits(), 1 + 2 * rounds + 3);
}

}  // namespace
}  // namespace farside::testing
