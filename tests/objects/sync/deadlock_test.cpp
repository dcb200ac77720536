// Waits that nothing can end get an error that says who waits for what.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <mutex>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::Contains;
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
using StuckLocks = ::testing::Types<StrongLock, NodeLock, AsymmetricLock, TableLock>;
TYPED_TEST_SUITE(StuckLock, StuckLocks, );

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
  EXPECT_THAT(errors_of(2, body, impatient()), Contains(says_all));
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
    const auto keep_trying = [&] {
      for (int tries = 0; tries < 10'000; ++tries) ASSERT_FALSE(gate.try_lock());
    };
    EXPECT_THAT(thrown<UsageError>(keep_trying), HasSubstr("when it ended"));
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

TEST(Deadlock, ABarrierNamesTheRankThatNeverArrives) {
  const auto body = [](Node& node) {
    Barrier phase(node, "phase");
    if (node.rank() != 1) phase.arrive_and_wait();
  };
  const std::vector<std::string> errors = errors_of(3, body, {.stall_timeout = 100ms});
  for (const std::string& error : {errors[0], errors[2]}) {
    EXPECT_THAT(error, AllOf(HasSubstr("rank 1 has finished"), HasSubstr("deadlock_test.cpp"),
                             HasSubstr("arrive_and_wait() of \"phase\"")));
  }
}

TEST(Deadlock, ALockNamesTheRankThatReturnedHoldingIt) {
  const auto body = [](Node& node) {
    StrongLock gate(node, "gate");
    Barrier taken(node, "taken");
    if (node.rank() == 1) gate.lock();
    taken.arrive_and_wait();
    if (node.rank() == 0) gate.lock();
  };
  EXPECT_THAT(errors_of(2, body, {.stall_timeout = 100ms})[0],
              HasSubstr("rank 1 held lock \"gate\""));
}

/// `call` must throw an error that names both waits.
void expect_deadlock(Node& node, const std::function<void()>& call, const char* first,
                     const char* second) {
  EXPECT_THAT(thrown<UsageError>(call),
              AllOf(HasSubstr("deadlock"), HasSubstr(first), HasSubstr(second)))
      << "on rank " << node.rank();
}

TEST(Deadlock, TwoFullRingsNameBothAndLoseNothing) {
  const auto body = [](Node& node) {
    RingBuffer east(node, "east", {.writer = 0, .capacity = 16});
    RingBuffer west(node, "west", {.writer = 1, .capacity = 16});
    const Region<Word> caught(node, "caught");
    RingBuffer& out = node.rank() == 0 ? east : west;
    RingBuffer& in = node.rank() == 0 ? west : east;
    out.send(message_of(0, 8));
    expect_deadlock(
        node, [&] { out.send(message_of(1, 8)); }, "send() of \"east\"", "send() of \"west\"");
    node.put(caught.on(1 - node.rank()), 1);
    node.await([&] { return caught.local().load() == 1; });
    EXPECT_EQ(in.receive(), message_of(0, 8));
    out.send(message_of(2, 8));
    EXPECT_EQ(in.receive(), message_of(2, 8));
  };
  run_nodes(2, body, impatient());
}

TEST(Deadlock, ARingNamesTheReaderThatLeft) {
  const auto body = [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 16});
    for (std::size_t n = 0; node.rank() != 1 && n < 3; ++n) {
      node.rank() == 0 ? ring.send(message_of(n, 8)) : void(ring.receive());
    }
  };
  EXPECT_THAT(errors_of(3, body, impatient()),
              Contains(AllOf(HasSubstr("rank 1 has finished"), HasSubstr("send() of \"ring\""))));
}

/// Rank 0 calls `first` and rank 1 `second`, which is a deadlock. Neither may then be used again.
void expect_no_use_after_deadlock(Node& node, const std::function<void()>& first,
                                  const std::function<void()>& second) {
  const Region<Word> caught(node, "caught");
  const std::function<void()>& mine = node.rank() == 0 ? first : second;
  const std::function<void()>& theirs = node.rank() == 0 ? second : first;
  expect_deadlock(node, mine, "of \"first\"", "of \"second\"");
  node.put(caught.on(1 - node.rank()), 1);
  node.await([&] { return caught.local().load() == 1; });
  const auto names_the_cause = AllOf(HasSubstr("half done"), HasSubstr("deadlock"));
  EXPECT_THAT(thrown<UsageError>(mine), names_the_cause);
  // One call may still pair with the one that the other rank left half done.
  EXPECT_THAT(thrown<UsageError>([&] { theirs(), theirs(); }), names_the_cause);
}

TEST(Deadlock, BarriersInOppositeOrdersRefuseLaterCalls) {
  const auto body = [](Node& node) {
    Barrier first(node, "first");
    Barrier second(node, "second");
    expect_no_use_after_deadlock(
        node, [&] { first.arrive_and_wait(); }, [&] { second.arrive_and_wait(); });
  };
  run_nodes(2, body, impatient());
}

TEST(Deadlock, GroupsInOppositeOrdersRefuseLaterCalls) {
  const auto body = [](Node& node) {
    Group first(node, "first");
    Group second(node, "second");
    expect_no_use_after_deadlock(
        node, [&] { EXPECT_EQ(first.all_reduce(1, Sum()), 2); },
        [&] { EXPECT_EQ(second.all_reduce(2, Sum()), 4); });
  };
  run_nodes(2, body, impatient());
}

TEST(Deadlock, AnUpdateThatGivesUpItsTurnEndsLaterWaits) {
  const auto body = [](Node& node) {
    Versioned<Word> first(node, "first");
    Versioned<Word> second(node, "second");
    Barrier both_inside(node, "both inside");
    Versioned<Word>& mine = node.rank() == 0 ? first : second;
    Versioned<Word>& theirs = node.rank() == 0 ? second : first;
    const Region<Word> caught(node, "caught");
    const auto nested = [&](Word& /*value*/) {
      both_inside.arrive_and_wait();
      expect_deadlock(
          node, [&] { theirs.write(1); }, "of \"first\"", "of \"second\"");
      node.put(caught.on(1 - node.rank()), 1);
      node.await([&] { return caught.local().load() == 1; });
    };
    thrown<UsageError>([&] { mine.update(nested); });  // only if its own last wait is a long one
    EXPECT_THAT(thrown<UsageError>([&] { mine.write(2); }), HasSubstr("left write() half done"));
  };
  run_nodes(2, body, impatient());
}

}  // namespace
}  // namespace farside::testing
