// Clocks, and loops that poll.

#include <iostream>
#include <mutex>
#include <random>
#include <thread>

#include "check/thread/clock.hpp"
#include "checks.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

TEST(CheckedTime, AWindowBetweenTwoDurationsIsHitUnlessItIsEmpty) {
  const auto misses = [](Clock::duration after, Clock::duration before) {
    return [=](Node&) {
      const Clock::time_point start = Clock::now();
      const Clock::duration elapsed = Clock::now() - start;
      if (elapsed > after) expect(elapsed >= before);
    };
  };
  violates(Kind::kExpectation, {.nodes = 1}, misses(5ms, 5ms + 2ns));
  verified(1, misses(5ms, 5ms + 1ns));
  verified(1, misses(6ms, 5ms));
}

/// Rank 0 asks for a lease of 10 ms, and trusts what it has read while its own clock is within
/// that. Rank 1 writes once `patience` has passed on its clock since it heard the request.
Body lease(Clock::duration patience) {
  return [=](Node& node) {
    const Region<Word> asked(node, "asked");
    const Region<Word> data(node, "data");
    if (node.rank() == 0) {
      const Clock::time_point expiry = Clock::now() + 10ms;
      node.put(asked.on(1), 1);
      const Word seen = node.read(data.on(1));
      if (Clock::now() < expiry) expect(seen == 0, "nobody writes during the lease");
    } else {
      node.await([&] { return asked.local().load() == 1; });
      const Clock::time_point expiry = Clock::now() + patience;
      while (Clock::now() < expiry) {
      }
      data.local().store(1);
    }
  };
}

TEST(CheckedTime, ALeaseHoldsBecauseClocksAdvanceTogether) {
  verified(2, lease(10ms));
  violates(Kind::kExpectation, {}, lease(9ms));
}

TEST(CheckedTime, ASleepIsOnlyALowerBound) {
  const auto is_at_least = [](Clock::duration bound) {
    return values(1, [=](Node&) {
      const Clock::time_point start = Clock::now();
      std::this_thread::sleep_for(1h);
      std::this_thread::sleep_for(2h);
      observe("v", Clock::now() - start >= bound);
    });
  };
  EXPECT_EQ(is_at_least(3h), Values({1}));
  EXPECT_EQ(is_at_least(3h + 1ns), Values({0, 1}));
  EXPECT_EQ(is_at_least(1000h), Values({0, 1}));
}

TEST(CheckedTime, AWaitThatEndsAtADeadlineHasPassedIt) {
  verified(1, [](Node&) {
    Clock::time_point end = Clock::now() + 10ms;
    std::this_thread::sleep_until(end);
    expect(Clock::now() >= end);

    std::timed_mutex mutex;
    const std::scoped_lock held(mutex);
    end += 10ms;
    std::thread([&] { expect(!mutex.try_lock_until(end) && Clock::now() >= end); }).join();
  });
}

TEST(CheckedTime, ADeadlineThatHasOverflowedIsPast) {
  verified(1, [](Node&) {
    const volatile Word longest = Clock::duration::max().count();
    const Word end = static_cast<Word>(Clock::now().time_since_epoch().count()) + longest;
    expect(Clock::now().time_since_epoch().count() > static_cast<Clock::rep>(end));
  });
}

TEST(CheckedTime, ASleepOrdersNothing) {
  EXPECT_EQ(values(2,
                   [](Node& node) {
                     const Region<Word> x(node, "x");
                     if (node.rank() == 0) return (void)node.put(x.on(1), 1);
                     std::this_thread::sleep_for(1h);
                     observe("v", x.local().load());
                   }),
            Values({0, 1}));
}

TEST(CheckedTime, ADurationMayBePrinted) {
  verified(1, [](Node&) {
    const Clock::time_point start = Clock::now();
    const Clock::duration elapsed = Clock::now() - start;
    std::cout << std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count() << " ms\n";
    std::printf("%.3f s\n", std::chrono::duration<double>(elapsed).count());
  });
}

void expect_stop_at(int line, const std::string& reason, const Body& body) {
  stops("waiting_test.cpp:" + std::to_string(line) + ": " + reason, {.nodes = 1}, body);
}

TEST(CheckedTime, ABranchOnAConvertedDurationIsIncomplete) {
  expect_stop_at(__LINE__ + 3, "the checker cannot model this use of a time", [](Node& node) {
    const Clock::time_point start = Clock::now();
    const auto ms = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start);
    if (ms.count() % 3 == 1) node.memory_fence();
  });
}

TEST(CheckedRandomness, ABranchOnItIsIncomplete) {
  expect_stop_at(__LINE__ + 2, "the program depends on a random number", [](Node& node) {
    std::random_device device;
    if (device() % 2 == 0) node.memory_fence();
  });
  verified(1, [](Node& node) {
    std::mt19937 seeded(1);
    if (seeded() % 2 == 0) node.memory_fence();
  });
}

TEST(CheckedRandomness, ACopyFromAnAddressThatDependsOnItIsIncomplete) {
  stops("the program depends on a random number", {.nodes = 1}, [](Node& /*node*/) {
    const std::array<char, 2> table = {0, 1};
    char copy = 0;
    const char* from = table.data() + std::random_device()() % 2;
    char* to = &copy;
    std::size_t count = 1;
    asm volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(count) : "m"(table) : "memory");
  });
}

using checker::Case;
using checker::Constraint;
using checker::kNominalTime;
using x86::Tag;

constexpr checker::Reading kEarly = checker::reading_of(0, 1);
constexpr checker::Reading kLate = checker::reading_of(0, 2);
constexpr checker::Reading kOther = checker::reading_of(1, 1);
constexpr Constraint kInOrder = {kEarly, kLate, 0};

// The conditions, as x86 numbers them.
constexpr unsigned kEqual = 4;
constexpr unsigned kLess = 12;

/// The ways in which `late - early` can compare with 10.
std::vector<Case> against_ten(unsigned condition, const std::vector<Constraint>& known) {
  return checker::cases_of({0, 10, Tag::linear(kLate, kEarly), {}}, condition, known, 0);
}

bool admits(const Case& range, std::int64_t difference) {
  return checker::are_satisfiable(std::array<Constraint, 4>{{range.constraints[0],
                                                             range.constraints[1],
                                                             {kLate, kEarly, difference},
                                                             {kEarly, kLate, -difference}}});
}

TEST(ClockConstraints, ContradictEachOtherOnlyInACycleBelowZero) {
  const auto allows_within = [](std::int64_t total) {
    return checker::are_satisfiable(std::array<Constraint, 3>{
        {{kEarly, kOther, -3}, {kOther, kLate, -4}, {kLate, kEarly, total}}});
  };
  EXPECT_TRUE(checker::are_satisfiable({}));
  EXPECT_TRUE(allows_within(7));
  EXPECT_FALSE(allows_within(6));
}

TEST(ClockConstraints, AComparisonSplitsAtItsBoundWithTheLongestTimeFirst) {
  const std::vector<Case> cases = against_ten(kLess, {kInOrder});
  ASSERT_EQ(cases.size(), 2);
  EXPECT_FALSE(cases[0].holds);
  EXPECT_TRUE(cases[1].holds);
  for (const std::int64_t difference : {-1, 0, 9, 10, 1'000'000'000}) {
    EXPECT_EQ(admits(cases[0], difference), difference >= 10);
    EXPECT_EQ(admits(cases[1], difference), difference >= 0 && difference < 10);
  }
}

TEST(ClockConstraints, EqualityHasThreeRanges) {
  const std::vector<Case> cases = against_ten(kEqual, {kInOrder});
  ASSERT_EQ(cases.size(), 3);
  for (const std::int64_t difference : {9, 10, 11}) {
    const Case& range = cases[11 - difference];
    EXPECT_TRUE(admits(range, difference));
    EXPECT_EQ(range.holds, difference == 10);
  }
}

TEST(ClockConstraints, WhatIsKnownLeavesOneCase) {
  const std::vector<Case> cases = against_ten(kLess, {{kEarly, kOther, -5}, {kOther, kLate, -5}});
  ASSERT_EQ(cases.size(), 1);
  EXPECT_FALSE(cases[0].holds);
}

TEST(ClockConstraints, ASumOfTwoReadingsCannotBeCompared) {
  EXPECT_TRUE(checker::cases_of({0, 0, Tag::linear(kLate, 0), Tag::linear(0, kEarly)}, kLess, {}, 0)
                  .empty());
}

TEST(ClockConstraints, ADeadlineBoundsALaterReading) {
  const auto bound = checker::not_before(kLate, kNominalTime + 10, Tag::linear(kEarly, 0));
  ASSERT_TRUE(bound);
  EXPECT_EQ(std::tuple(bound->later, bound->earlier, bound->bound), std::tuple(kEarly, kLate, -10));
  EXPECT_FALSE(checker::not_before(kLate, 10, Tag::linear(kEarly, kOther)));
  EXPECT_FALSE(checker::not_before(kLate, 10, Tag::opaque(x86::Input::kTime)));
}

/// Rank 0 polls with `poll`, and rank 1 sets its flag.
Body polling(const std::function<void(Node&, Local<Word> flag)>& poll) {
  return [=](Node& node) {
    const Region<Word> flag(node, "flag");
    node.rank() == 0 ? poll(node, flag.local()) : (void)node.put(flag.on(0), 1);
  };
}

TEST(CheckedLoops, AFailedAttemptsLeftoverIsSeenUnlessItIsOverwritten) {
  const auto leftovers = [](bool overwrites) {
    return values(2, polling([=](Node& node, Local<Word> flag) {
                    volatile Word has_failed = 0;
                    node.await([&] {
                      if (flag.load() == 1) return true;
                      has_failed = 1;
                      return false;
                    });
                    if (overwrites) has_failed = 0;
                    observe("v", has_failed);
                  }));
  };
  EXPECT_EQ(leftovers(false), Values({0, 1}));
  EXPECT_EQ(leftovers(true), Values({0}));
}

TEST(CheckedLoops, AHeartbeatInAPollingLoopIsSeen) {
  const auto beats = [](Word most) {
    return [=](Node& node) {
      const Region<Word> flag(node, "flag");
      const Region<Word> heartbeat(node, "heartbeat");
      if (node.rank() == 0) {
        while (flag.local().load() == 0) heartbeat.local().store(1);
      } else {
        expect(node.read(heartbeat.on(0)) <= most);
        node.put(flag.on(0), 1);
      }
    };
  };
  verified(2, beats(1));
  violates(Kind::kExpectation, {}, beats(0));
}

TEST(CheckedLoops, CountingIterationsIsIncompleteUnlessTheCountHasABound) {
  const auto counts_to = [](Word bound) {
    return polling([=](Node&, Local<Word> flag) {
      Word turns = 0;
      while (turns < bound && flag.load() == 0) ++turns;
      observe("v", turns);
    });
  };
  EXPECT_EQ(values(2, counts_to(3)), Values({0, 1, 2, 3}));
  stops("steps", {.max_steps = 100}, counts_to(~Word{0}));
}

TEST(CheckedLoops, OnlyAnAwaitSendsWhatABatchHolds) {
  const auto asks = [](bool awaits) {
    return [=](Node& node) {
      const Region<Word> x(node, "x");
      const auto has_landed = [&] { return x.local().load() == 1; };
      const Batch batch(node);
      node.put(x.on(0), 1);
      if (awaits) node.await(has_landed);
      while (!has_landed()) {
      }
    };
  };
  verified(1, asks(true));
  stops("Batch may hold back", {.nodes = 1}, asks(false));
}

TEST(CheckedLoops, TestingAWorkEndsOnceItIsDone) {
  verified(1, [](Node& node) {
    const Region<Word> x(node, "x", 2);
    x.local().store(1);
    for (const Work get = node.get(x.local(1), x.on(0)); !node.test(get);) {
    }
    expect(x.local(1).load() == 1);
  });
}

}  // namespace
}  // namespace farside::testing
