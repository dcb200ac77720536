// Failures that need no reordering, robustness, and the limits on a counterexample.

#include <csignal>
#include <mutex>

#include "counterexamples.hpp"
#include "report/counterexample.hpp"

namespace farside::counterexamples {
namespace {

using ::testing::HasSubstr;
using Kind = Violation::Kind;

void race(Node& node) {
  const Region<Word> x(node, "x");
  if (node.rank() == 0) node.put(x.on(1), 1);
  if (node.rank() == 1) expect(x.local().load() == 0);
}
constexpr int kRaceLine = __LINE__ - 3;

void store_buffering(Node& node, bool fenced) {
  const Region<Word> flags(node, "flags", 2);
  const auto enter = [&](std::size_t mine) {
    flags.local(mine).store(1);
    if (fenced) node.memory_fence();
    static_cast<void>(flags.local(1 - mine).load());
  };
  const Thread other = node.spawn([&] { enter(1); });
  enter(0);
}

TEST(Counterexample, AnInterleavingNamesNoReordering) {
  const Violation violation = violation_of({}, race);
  ASSERT_EQ(violation.steps.size(), 3);
  EXPECT_EQ(violation.steps[0], "rank 0 puts 1 to x on rank 1 (endings_test.cpp:" +
                                    std::to_string(kRaceLine) + "), and it lands");
  EXPECT_THAT(violation.steps[2], HasSubstr("rank 1 fails"));
  EXPECT_EQ(violation.reordering, "");
}

TEST(Counterexample, AReplayGivesTheSameSteps) {
  const Violation found = violation_of({}, race);
  const Violation again = violation_of({.replay = found.replay}, race);
  EXPECT_EQ(again.steps, found.steps);
  EXPECT_EQ(again.picture, found.picture);
}

TEST(Counterexample, AViolationThatAWorkerFindsHasSteps) {
  EXPECT_THAT(plain(violation_of({.jobs = 2}, race)), has_parts({"loads x = 1", "rank 1 fails"}));
}

TEST(Counterexample, ADeadlockShowsWhatTheWaiterSees) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> flag(node, "flag");
    if (node.rank() == 0) node.put(flag.on(1), 2);
    if (node.rank() == 1) node.await([&] { return flag.local().load() == 1; });
  });
  EXPECT_THAT(plain(violation),
              has_parts({"puts 2 to flag", "await sees flag = 2", "waits for ever"}));
  EXPECT_EQ(violation.reordering, "");
}

TEST(Counterexample, ACrashIsTheLastStep) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> x(node, "x");
    if (node.rank() == 0) node.put(x.on(1), 1);
    if (node.rank() == 1 && x.local().load() == 1) std::raise(SIGSEGV);
  });
  EXPECT_THAT(plain(violation), has_parts({"rank 1 loads x = 1", "rank 1 fails", "SIGSEGV"}));
}

TEST(Counterexample, AnEndlessPollShowsOneTurn) {
  const Violation violation = violation_of({.nodes = 1}, [](Node& node) {
    const Region<Word> flag(node, "flag");
    while (flag.local().load() == 0) {
    }
  });
  EXPECT_THAT(violation.steps,
              ::testing::ElementsAre(HasSubstr("rank 0 loads flag = 0"),
                                     HasSubstr("rank 0 loops for ever at endings_test.cpp:")));
}

TEST(Counterexample, ALongLoopIsSummedUp) {
  const Violation violation = violation_of({.nodes = 1}, [](Node& node) {
    const Region<Word> flag(node, "flag");
    for (int turn = 0; turn < 600; ++turn) {
      if (flag.local().load() != 0) return;
    }
    expect(false);
  });
  EXPECT_THAT(plain(violation), has_parts({"loads flag = 0", "more times", "fails"}));
  EXPECT_EQ(violation.steps.size(), 4);
}

TEST(Counterexample, ALongOneIsCapped) {
  const Violation violation = violation_of({.nodes = 1}, [](Node& node) {
    const Region<Word> x(node, "x");
    for (Word turn = 1; turn <= 40; ++turn) {  // no two turns are alike
      x.local().store(turn);
      for (int load = 0; load < std::popcount(turn) % 4; ++load)
        static_cast<void>(x.local().load());
      if (turn % 7 < 3) x.local().fetch_add(0);
    }
    expect(x.local().load() == 0);
  });
  EXPECT_LE(violation.steps.size(), report::kMaxSteps);
  EXPECT_THAT(plain(violation), has_parts({"steps are left out", "loads x = 40", "fails"}));
}

TEST(Counterexample, WhatTheFailureCannotSeeIsLeftOut) {
  const Violation violation = violation_of({.nodes = 2}, [](Node& node) {
    const Region<Word> x(node, "x");
    if (node.rank() == 0) store_buffering(node, false);
    if (node.rank() == 1) expect(x.local().load() == 1);
  });
  EXPECT_THAT(plain(violation), ::testing::Not(HasSubstr("flags")));
  EXPECT_EQ(violation.reordering, "");
}

TEST(Counterexample, ADeadlockInALockNamesTheCalls) {
  const Violation violation = violation_of({}, [](Node& node) {
    NodeLock a(node, "a");
    NodeLock b(node, "b");
    const std::lock_guard outer(node.rank() == 0 ? a : b);
    const std::lock_guard inner(node.rank() == 0 ? b : a);
  });
  EXPECT_THAT(plain(violation),
              has_parts({"rank 0 calls a.lock()", "rank 0 calls b.lock()", "deadlock"}));
  EXPECT_THAT(plain(violation), ::testing::Not(HasSubstr("/")));
  // Which one depends on whether this build has debugging information.
  EXPECT_THAT(violation.message,
              ::testing::ContainsRegex("rank 0 waits for ever at (a lock guard, built without -g|"
                                       "[^ ]*endings_test.cpp:[0-9]+)"));
}

TEST(Counterexample, AnExceptionIsPlacedInTheUsersCode) {
  const Violation violation = violation_of({}, [](Node& node) {
    Barrier(node, "barrier").arrive_and_wait();
    throw std::runtime_error("boom");
  });
  EXPECT_THAT(violation.message, has_parts({"after", "endings_test.cpp:", "boom"}));
}

TEST(Counterexample, ADeadlockInBuildingNeedsNoSteps) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> first(node, node.rank() == 0 ? "a" : "b");
    const Region<Word> second(node, node.rank() == 0 ? "b" : "a");
  });
  EXPECT_THAT(violation.steps, ::testing::ElementsAre(HasSubstr("deadlock")));
}

TEST(Counterexample, ALibraryObjectsValuesAreShown) {
  const Violation violation = violation_of({.nodes = 3}, [](Node& node) {
    SharedVar<Word> data(node, "data");
    const Region<Word> flag(node, "flag");
    if (node.rank() == 0) {
      data.store(5);
      node.wait(data.broadcast());
      node.put(flag.on(2), 1);
    } else if (node.rank() == 1 && node.read(flag.on(2)) == 1) {
      expect(data.load() == 5);
    }
  });
  EXPECT_THAT(plain(violation),
              has_parts({"calls data.broadcast()", "reads flag = 1", "data.load()"}));
  EXPECT_THAT(violation.reordering,
              has_parts({"put to flag", "data.broadcast()", "global_fence()"}));
}

TEST(Robustness, StoreBufferingLacksIt) {
  const auto body = [](Node& node) { store_buffering(node, false); };
  EXPECT_EQ(check({.nodes = 1}, body).verdict, Verdict::kVerified);
  const Violation violation = violation_of({.nodes = 1, .robust = true}, body);
  EXPECT_EQ(violation.kind, Kind::kNotRobust);
  EXPECT_THAT(plain(violation), has_parts({"still in its store buffer", "not robust"}));
  EXPECT_THAT(violation.reordering,
              has_parts({"load of flags[", "store to flags[", "memory_fence()"}));
}

TEST(Robustness, AFenceRestoresIt) {
  const auto body = [](Node& node) { store_buffering(node, true); };
  EXPECT_EQ(check({.nodes = 1, .robust = true}, body).verdict, Verdict::kVerified);
}

}  // namespace
}  // namespace farside::counterexamples
