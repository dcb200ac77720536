#include <gmock/gmock.h>

#include <atomic>
#include <farside/farside.hpp>
#include <thread>

#include "base/text.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"
#ifdef FARSIDE_HAVE_VERBS
#include "fabric/verbs/fake/fake.hpp"
#endif

namespace farside::testing {
namespace {

using ::testing::ContainsRegex;

/// While it lives, a thread looks at a node's waits until they match, and then sets `seen`.
class Onlooker {
 public:
  Onlooker(Node& node, std::string pattern, std::atomic<bool>& seen)
      : thread_([&node, &seen, pattern = std::move(pattern)] {
          std::string last;
          comes_true([&] { return Value(last = node.describe_waits(), ContainsRegex(pattern)); });
          EXPECT_THAT(last, ContainsRegex(pattern));
          seen = true;
          seen.notify_all();
        }) {}

 private:
  std::jthread thread_;
};

/// Rank 0 runs `step` at once, and rank 1 only when rank 0's waits have matched `pattern`.
void expect_wait(Node& node, const std::string& pattern, std::atomic<bool>& seen,
                 const std::function<void()>& step) {
  std::optional<Onlooker> onlooker;
  if (node.rank() == 0) {
    onlooker.emplace(node, pattern, seen);
  } else {
    seen.wait(false);
  }
  step();
}

TEST(DescribeWaits, SaysThatAThreadRunsOnceItsWaitIsOver) {
  run_nodes(1, [](Node& node) {
    EXPECT_EQ(node.describe_waits(), "thread 0: running\n");
    std::atomic<bool> seen = false;
    const Onlooker onlooker(node,
                            "^thread 0: waiting [0-9.]+ s in an await at .*describing_test.cpp:" +
                                std::to_string(__LINE__ + 2) + "\n$",
                            seen);
    node.await([&] { return seen.load(); });
    EXPECT_EQ(node.describe_waits(), "thread 0: running\n");
  });
}

TEST(DescribeWaits, NamesTheObjectAndTheCallersLine) {
  std::atomic<bool> seen = false;
  run_nodes(2, [&](Node& node) {
    Barrier barrier(node, "step");
    expect_wait(node, R"(in arrive_and_wait\(\) of "step" at .*describing_test.cpp:.*depends on)",
                seen, [&] { barrier.arrive_and_wait(); });
  });
}

TEST(DescribeWaits, NamesTheOutermostAndInnermostCallsAsText) {
  run_nodes(1, [](Node& node) {
    const Object outer(node, "queue\x1b[2J\n", "Queue");
    const Object inner(node, "slots", "Slots");
    const Call push(outer, "push", Where::current());
    const Call middle(outer, "reserve", Where::current());
    const Call take(inner, "take", Where::current());
    std::atomic<bool> seen = false;
    const Onlooker onlooker(
        node, R"(in push\(\) of "queue\\x1b\[2J\\x0a" at [^,]*, inside take\(\) of "slots")", seen);
    node.await([&] { return seen.load(); });
  });
  EXPECT_EQ(base::printable("caf\u00e9 \u009b\x7f"), "caf\u00e9 \\u009b\\x7f");
}

TEST(DescribeWaits, NamesWhoHasYetToBuild) {
  std::atomic<bool> seen = false;
  run_nodes(3, [&](Node& node) {
    expect_wait(node, R"(for ranks 1(-|, )2 to build "table")", seen,
                [&] { const Region<Word> table(node, "table"); });
  });
}

TEST(DescribeWaits, HasALineForEachThread) {
  run_nodes(1, [](Node& node) {
    std::atomic<bool> seen = false;
    const Onlooker onlooker(node,
                            "thread 0: waiting .* for thread 1 to end\n"
                            "thread 1: waiting .* depends on rank 0 at .*, with a deadline\n",
                            seen);
    node.spawn([&] {
          EXPECT_TRUE(node.await_until(Deadline::clock::now() + 2 * kProcessPatience,
                                       [&] { return seen.load(); }, {0}));
        })
        .join();
  });
}

#ifdef FARSIDE_HAVE_VERBS
TEST(DescribeWaits, TellsTheWaitsForACardApart) {
  Job job({.fabric = "verbs"});
  Node& node = job.node();
  const Region<Word> words(node, "words", 2);
  const auto while_stalled = [&](const char* pattern, const std::function<void()>& step) {
    fake::set_pace(fake::Pace::kStalled);
    std::atomic<bool> seen = false;
    const Onlooker onlooker(node, pattern, seen);
    const std::jthread card([&] {
      seen.wait(false);
      fake::set_pace(fake::Pace::kFree);
    });
    step();
  };
  while_stalled("for Work to rank 0 at .*describing_test.cpp",
                [&] { node.wait(node.get(words.local(1), words.on(0))); });
  while_stalled("in a global fence to rank 0 at .*describing_test.cpp", [&] {
    node.put(words.on(0), 1);
    node.global_fence(0);
  });
  while_stalled("for the fabric", [&] { EXPECT_EQ(node.read(words.on(0)), 1); });
}
#endif

TEST(DescribeWaits, ShowsAFinishedNodeAndItsDaemon) {
  std::atomic<bool> seen = false;
  const std::vector<JobOptions> nodes = job_of(2);
  const std::jthread client([&] {
    Job job(nodes[1]);
    const Object service(job.node(), "service", "Service");
    seen.wait(false);
  });
  Job job(nodes[0]);
  const Object service(job.node(), "service", "Service");
  job.node().spawn_daemon(service,
                          [](Daemon& daemon) { EXPECT_FALSE(daemon.await([] { return false; })); });
  const Onlooker onlooker(job.node(), "daemon of \"service\", idle for .*\nfinished: waiting",
                          seen);
  job.finish();
}

}  // namespace
}  // namespace farside::testing
