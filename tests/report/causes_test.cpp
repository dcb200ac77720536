// The step that caused a failure is kept, however long before the failure it lies.

#include <bit>
#include <mutex>

#include "counterexamples.hpp"
#include "report/counterexample.hpp"

namespace farside::counterexamples {
namespace {

/// Hundreds of steps on one word, in which no loop can be found.
void work_for_long(const Region<Word>& scratch) {
  for (Word turn = 1; turn <= 60; ++turn) {
    scratch.local().store(turn);
    for (int load = 0; load < std::popcount(turn) % 4; ++load) {
      static_cast<void>(scratch.local().load());
    }
    if (turn % 7 < 3) scratch.local().fetch_add(0);
  }
  static_cast<void>(scratch.local().load());
}

/// Rank 1 reads `early`, works for long, and calls `fail` if it has read `bad`.
std::string steps_after_reading(Word bad, const std::function<void(Node&)>& fail) {
  const Violation violation = violation_of({}, [&](Node& node) {
    const Region<Word> early(node, "early");
    const Region<Word> scratch(node, "scratch");
    WeakLock lock(node, "lock");
    if (node.rank() == 0) node.put(early.on(1), 7);
    if (node.rank() == 0) return;
    const Word seen = early.local().load();
    const std::scoped_lock guard(lock);
    work_for_long(scratch);
    if (seen == bad) fail(node);
  });
  EXPECT_LE(violation.steps.size(), report::kMaxSteps);
  return plain(violation);
}

TEST(Causes, AnotherThreadsWriteIsKept) {
  EXPECT_THAT(
      steps_after_reading(7, [](Node&) { expect(false); }),
      has_parts({"puts 7 to early", "loads early = 7", "left out", "scratch = 60", "fails"}));
}

TEST(Causes, AMissedWriteIsKept) {
  const std::string steps = steps_after_reading(0, [](Node&) { expect(false); });
  EXPECT_THAT(steps, has_parts({"loads early = 0", "left out", "fails"}));
  EXPECT_THAT(steps, has_parts({"puts 7 to early"}));
}

TEST(Causes, AnExceptionKeepsThemToo) {
  EXPECT_THAT(steps_after_reading(7, [](Node&) { throw std::runtime_error("boom"); }),
              has_parts({"puts 7 to early", "loads early = 7", "loads scratch = 60", "rank 1 fails",
                         "boom"}));
}

TEST(Causes, ADeadlockKeepsThemToo) {
  EXPECT_THAT(steps_after_reading(7, [](Node& node) { node.await([] { return false; }); }),
              has_parts({"puts 7 to early", "loads early = 7", "rank 1 waits for ever"}));
}

TEST(Causes, ADeadlockShowsWhyTheWriterDidNotWrite) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> request(node, "request");
    const Region<Word> reply(node, "reply");
    if (node.rank() == 0) {
      if (request.local().load() == 1) node.put(reply.on(1), 1);
    } else {
      node.put(request.on(0), 1);
      node.await([&] { return reply.local().load() == 1; });
    }
  });
  EXPECT_THAT(plain(violation),
              has_parts({"rank 0 loads request = 0", "request", "waits for ever"}));
  EXPECT_THAT(plain(violation), has_parts({"rank 1 puts 1 to request"}));
  EXPECT_THAT(plain(violation), has_parts({"await sees reply = 0"}));
}

TEST(Causes, OneTurnOfALoopIsKept) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> table(node, "table", 100);
    if (node.rank() == 0) node.put(table.on(1, 50), 7);
    if (node.rank() == 0) return;
    Word sum = 0;
    for (std::size_t index = 0; index < 100; ++index) sum += table.local(index).load();
    expect(sum == 0);
  });
  EXPECT_THAT(plain(violation),
              has_parts({"48 more times", "loads table[50] = 7", "47 more times", "fails"}));
}

}  // namespace
}  // namespace farside::counterexamples
