// Waits that nothing can end get an error, and no other wait does.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;

JobOptions impatient() { return {.stall_timeout = 50ms}; }
JobOptions patient() { return {.stall_timeout = 1h}; }

/// One lock of a table, built as the others are.
struct TableLock {
  TableLock(Node& node, std::string_view name) : table(node, name, 4) {}
  void lock() { table[3].lock(); }
  void unlock() { table[3].unlock(); }

  LockTable table;
};

template <class Lock>
class StuckLock : public ::testing::Test {};
using Locks = ::testing::Types<StrongLock, NodeLock, AsymmetricLock, TableLock>;
TYPED_TEST_SUITE(StuckLock, Locks, );

TYPED_TEST(StuckLock, OppositeOrdersNameWhoHoldsWhat) {
  const auto body = [](Node& node) {
    TypeParam orders(node, "orders");
    TypeParam stock(node, "stock");
    Barrier both_hold_one(node, "both hold one");
    const std::lock_guard first(node.rank() == 0 ? orders : stock);
    both_hold_one.arrive_and_wait();
    const std::lock_guard second(node.rank() == 0 ? stock : orders);
  };
  const auto says_all = ::testing::ContainsRegex(
      "deadlock.*rank 0 thread 0[^;]*lock.. of \"stock\"[^;]*holds[^;]*\"orders\"; "
      "rank 1 thread 0[^;]*lock.. of \"orders\"[^;]*holds[^;]*\"stock\"");
  EXPECT_THAT(errors_of(2, body, impatient()), ::testing::Contains(says_all));
}

TYPED_TEST(StuckLock, AHolderThatEndsIsNamedWhileOthersRun) {
  const auto body = [](Node& node) {
    TypeParam gate(node, "gate");
    Barrier barrier(node, "barrier");
    if (node.rank() == 1) node.spawn([&] { gate.lock(); }).join();
    barrier.arrive_and_wait();
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(
          thrown<UsageError>([&] { gate.lock(); }),
          AllOf(HasSubstr("thread 1 of rank 1 held lock"), HasSubstr("\"gate\" when it ended")));
    }
    barrier.arrive_and_wait();
  };
  run_nodes(2, body, patient());
}

TEST(Deadlock, ALoopOfTriesOnAPoisonedLock) {
  run_nodes(1, [](Node& node) {
    NodeLock gate(node, "gate");
    node.spawn([&] { gate.lock(); }).join();
    EXPECT_FALSE(gate.try_lock());
    const auto insist = [&] {
      for (int tries = 0; tries < 10'000; ++tries) ASSERT_FALSE(gate.try_lock());
    };
    EXPECT_THAT(thrown<UsageError>(insist), HasSubstr("when it ended"));
  });
}

TEST(Deadlock, TheOtherLocksOfATableGoOn) {
  const auto body = [](Node& node) {
    LockTable table(node, "table", 2);
    node.spawn([&] { table[0].lock(); }).join();
    table[1].lock();
    const Thread waiter = node.spawn([&] {
      const auto other = table[1];
      other.lock();
      other.unlock();
    });
    std::this_thread::sleep_for(20ms);
    table[1].unlock();
  };
  run_nodes(1, body, patient());
}

TEST(Deadlock, AmongTheThreadsOfOneNode) {
  const auto body = [](Node& node) {
    StrongLock gate(node, "gate");
    const std::lock_guard held(gate);
    node.spawn([&] { gate.lock(); }).join();
  };
  EXPECT_THAT(
      errors_of(1, body, impatient())[0],
      AllOf(HasSubstr("deadlock"), HasSubstr("for thread 1 to end, and holds lock \"gate\"")));
}

TEST(Deadlock, OfAPoolWhoseOwnerJoinsIt) {
  const auto body = [](Node& node) {
    Barrier even(node, "even");
    Barrier odd(node, "odd");
    const Region<Word> word(node, "word");
    node.put(word.on(1 - node.rank()), 1);
    std::thread([&] {
      const Attachment attachment(node);
      EXPECT_THAT(thrown<UsageError>([&] { (node.rank() == 0 ? even : odd).arrive_and_wait(); }),
                  AllOf(HasSubstr("deadlock"), HasSubstr("joining a std::thread")));
    }).join();
  };
  run_nodes(2, body, impatient());
}

TEST(Deadlock, ReachesEveryNodeAndKeepsItsReportShort) {
  const auto body = [](Node& node) {
    Barrier even(node, "even");
    Barrier odd(node, "odd");
    (node.rank() % 2 == 0 ? even : odd).arrive_and_wait();
  };
  EXPECT_THAT(errors_of(scaled(100) < 100 ? 3 : 18, body, {.stall_timeout = 200ms}),
              Each(AllOf(HasSubstr("deadlock"), HasSubstr("\"even\""), HasSubstr("\"odd\""),
                         ::testing::SizeIs(::testing::Lt(5000)))));
}

TEST(Deadlock, AnAwaitOnRanksThatHaveFinished) {
  const auto body = [](Node& node) {
    const Region<Word> ready(node, "ready");
    if (node.rank() != 0) return;
    EXPECT_THAT(thrown<UsageError>([&] {
                  node.await([&] { return ready.local().load() == 1; }, {1, 2});
                }),
                HasSubstr("ranks 1-2 have finished"));
    EXPECT_THAT(
        thrown<UsageError>([&] { node.await([&] { return node.read(ready.on(1)) == 1; }, {1}); }),
        HasSubstr("rank 1 has finished"));
  };
  run_nodes(3, body, impatient());
}

/// Rank 0 is blocked in a barrier all the while that rank 1 takes over `delay`.
void expect_no_deadlock(const std::function<void(Node&, Local<Word>)>& delay) {
  const auto body = [&](Node& node) {
    Barrier barrier(node, "barrier");
    const Buffer<Word> flag(node);
    if (node.rank() == 1) delay(node, flag.local());
    barrier.arrive_and_wait();
  };
  EXPECT_THAT(errors_of(2, body, impatient()), Each(""));
}

TEST(NoDeadlock, WhileAnAwaitMayBeWatchingAClock) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const Deadline end = Deadline::clock::now() + 300ms;
    node.await([&] { return flag.load() == 1 || Deadline::clock::now() > end; }, {0});
  });
}

TEST(NoDeadlock, WhileAWaitHasADeadline) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    EXPECT_FALSE(
        node.await_write_until(Deadline::clock::now() + 300ms, [&] { return flag.load() == 1; }));
  });
}

TEST(NoDeadlock, WhileAThreadMayYetAttach) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread late([&] {
      std::this_thread::sleep_for(300ms);
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

TEST(NoDeadlock, WhileAThreadAwaitsASignalHandler) {
  static sem_t stop;
  sem_init(&stop, 0, 0);
  std::signal(SIGALRM, [](int) { sem_post(&stop); });
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread stopper([&] {
      ualarm(300'000, 0);
      while (sem_wait(&stop) != 0) continue;
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
  std::signal(SIGALRM, SIG_DFL);
}

TEST(NoDeadlock, WhileAThreadWorksInAnotherJob) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread other([&] {
      Job job(job_of(1).front());
      std::this_thread::sleep_for(300ms);
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

TEST(NoDeadlock, WhileADaemonMayBeWatchingAClock) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const Object timer(node, "timer", "Timer", {1});
    node.spawn_daemon(timer, [flag, end = Deadline::clock::now() + 300ms](Daemon& daemon) {
      if (daemon.await([&] { return Deadline::clock::now() > end; })) flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

}  // namespace
}  // namespace farside::testing
