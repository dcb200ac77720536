// How jobs start, finish and fail.

#include <optional>
#include <thread>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using std::chrono::milliseconds;

void await_for_ever(Node& node, Peers depends_on = {}) {
  node.await([] { return false; }, depends_on);
}

TEST(Job, OneThreadJoinsSeveralJobsInTurnUnderOneName) {
  const auto serve = [](const JobOptions& options) {
    for (Word round = 1; round <= 3; ++round) {
      Job job(options);
      Node& node = job.node();
      EXPECT_EQ(node.rank(), options.rank);
      EXPECT_EQ(node.size(), 2);
      {
        const Region<Word> word(node, "word");
        node.put(word.on(next_rank(node)), round);
        await_value(node, word.local(), round);
      }
      if (round != 2) job.finish();  // else the destructor does
    }
  };
  const std::vector<JobOptions> nodes = job_of(2);
  const std::jthread other(serve, nodes[1]);
  serve(nodes[0]);
}

TEST(Job, RunReportsWhatEscapedWithTheRank) {
  EXPECT_EQ(run([](Node& node) { EXPECT_EQ(node.size(), 1); }), 0);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(run([](Node&) { throw std::range_error("out of cheese"); }), 1);
  EXPECT_EQ(run([](Node&) { throw 42; }), 1);  // NOLINT(hicpp-exception-baseclass)
  EXPECT_TRUE(mentions(::testing::internal::GetCapturedStderr(), {"rank 0", "out of cheese"}));
}

TEST(Job, BadOptionsAreRefused) {
  const auto join = [](const JobOptions& options) { return [options] { const Job job(options); }; };
  EXPECT_TRUE(refuses(join({.fabric = "pigeon"}), {"pigeon", "shm"}));
  EXPECT_TRUE(refuses(join({.name = "a/b", .rank = 0, .size = 2}), {"a/b", "letters"}));
  EXPECT_TRUE(refuses(join({.name = "job", .rank = 2, .size = 2}), {"rank", "2"}));
  EXPECT_TRUE(refuses(join({.name = "job", .rank = 0, .size = 5000}), {"5000", "4096"}));
  EXPECT_TRUE(refuses(join({.rank = 0, .size = 2}), {"name"}));
  EXPECT_TRUE(refuses(join({.max_threads = 0}), {"max_threads", "1024"}));
}

TEST(Job, ANodeThatNeverStartsIsNamed) {
  for (const JobOptions& alone : job_of(2, {.join_timeout = milliseconds(50)})) {
    const std::string missing = alone.rank == 0 ? "rank 1" : "rank 0";
    EXPECT_TRUE(refuses<Error>([&] { const Job job(alone); }, {missing, "join_timeout"}));
  }
}

TEST(Job, NodesMustAgreeOnTheirOptions) {
  std::vector<JobOptions> nodes = job_of(2, {.join_timeout = milliseconds(5000)});
  nodes[1].max_threads = 7;
  const auto join = [](const JobOptions& options) {
    EXPECT_TRUE(refuses<Error>([&] { const Job job(options); }, {"max_threads", "64", "7"}));
  };
  const std::jthread other(join, nodes[1]);
  join(nodes[0]);
}

TEST(Failure, APeersFailureEndsAnAwaitWithItsRankAndCause) {
  const std::vector<JobOptions> nodes = job_of(2);
  const std::jthread other([&] { Job(nodes[1]).fail("disk on fire"); });
  try {
    Job job(nodes[0]);
    await_for_ever(job.node());
    ADD_FAILURE();
  } catch (const PeerError& error) {
    EXPECT_EQ(error.rank(), 1);
    EXPECT_TRUE(mentions(error.what(), {"rank 1", "disk on fire"}));
  }
}

TEST(Failure, EveryNodeLearnsTheFirstCause) {
  const std::vector<std::string> errors = errors_of(3, [](Node& node) {
    if (node.rank() == 2) throw std::range_error("out of cheese");
    const Region<Word> word(node, "word");
  });
  for (const std::string& error : errors) EXPECT_TRUE(mentions(error, {"out of cheese"}));
}

TEST(Failure, NodesThatDoNotDependOnTheFailedOneCarryOn) {
  const std::vector<std::string> errors = errors_of(3, [](Node& node) {
    { const Object started(node, "started", "Start"); }
    if (node.rank() == 0) throw std::range_error("out of cheese");
    EXPECT_TRUE(refuses<PeerError>([&] { await_for_ever(node, {0}); }, {"rank 0"}));
    const Rank peer = 3 - node.rank();
    EXPECT_FALSE(node.await_until(in_ms(10), [] { return false; }, {peer}));
    const Region<Word> word(node, "word", 1, {.participants = {1, 2}});
    node.put(word.on(peer), 1);
    node.await([&] { return word.local().load() == 1; }, {peer});
  });
  EXPECT_EQ(errors, (std::vector<std::string>{"out of cheese", "", ""}));
}

TEST(Failure, AHostDoesNotWaitForAUserThatFailed) {
  const std::vector<JobOptions> nodes = job_of(2);
  std::optional<Region<Word>> never_let_go;
  const std::jthread user([&] {
    Job job(nodes[1]);
    never_let_go.emplace(job.node(), "word", 1, RegionOptions{.hosts = {0}});
    job.fail("disk on fire");
  });
  Job job(nodes[0]);
  const auto host = [&] {
    { const Region<Word> word(job.node(), "word", 1, {.hosts = {0}}); }
    job.finish();
  };
  EXPECT_TRUE(refuses<PeerError>(host, {"rank 1", "disk on fire"}));
}

TEST(Failure, AFinishedHostServesItsOtherUsersToTheEnd) {
  const std::vector<JobOptions> nodes = job_of(3);
  std::optional<Region<Word>> never_let_go;
  const std::jthread failing([&] {
    Job job(nodes[1]);
    never_let_go.emplace(job.node(), "word", 1, RegionOptions{.hosts = {0}});
    job.fail("disk on fire");
  });
  const std::jthread healthy([&] {
    Job job(nodes[2]);
    Node& node = job.node();
    const Region<Word> word(node, "word", 1, {.hosts = {0}});
    EXPECT_TRUE(refuses<PeerError>([&] { await_for_ever(node, {1}); }, {"rank 1"}));
    const auto changed = [&] { return node.read(word.on(0)) != 0; };
    EXPECT_NO_THROW(EXPECT_FALSE(node.await_until(in_ms(100), changed, {0})));
  });
  Job job(nodes[0]);
  { const Region<Word> word(job.node(), "word", 1, {.hosts = {0}}); }
  EXPECT_TRUE(refuses<PeerError>([&] { job.finish(); }, {"rank 1", "disk on fire"}));
}

TEST(Failure, ADaemonOutlivesANodeThatTakesNoPartInItsObject) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    // The failure waits for the spawn, which is a global fence and would report it.
    const auto meet = [&] { const Object spawned(node, "spawned", "Marker"); };
    if (node.rank() == 1) {
      meet();
      throw std::range_error("out of cheese");
    }
    const Object idle(node, "idle", "Idle", {0});
    node.spawn_daemon(idle,
                      [](Daemon& daemon) { EXPECT_FALSE(daemon.await([] { return false; })); });
    meet();
    EXPECT_TRUE(refuses<PeerError>([&] { await_for_ever(node); }, {"rank 1"}));
    EXPECT_FALSE(node.await_until(in_ms(20), [] { return false; }, {0}));
  });
  EXPECT_EQ(errors[0], "");
}

TEST(Failure, AnyThreadMayFailTheJobButOnlyItsMakerMayFinishIt) {
  Job job;
  const std::jthread watchdog([&] {
    EXPECT_TRUE(refuses([&] { job.finish(); }, {"thread that made"}));
    job.fail("watchdog");
  });
  EXPECT_TRUE(refuses<Error>([&] { await_for_ever(job.node()); }, {"watchdog"}));
  EXPECT_TRUE(refuses<Error>([&] { job.finish(); }, {"watchdog"}));
}

TEST(Expect, AFailureNamesTheLineAndFailsTheJobEvenIfCaught) {
  const std::vector<std::string> errors = errors_of(1, [](Node&) {
    expect(true, "fine");
    const std::string line = "job_test.cpp:" + std::to_string(__LINE__ + 1);
    EXPECT_TRUE(refuses<ExpectationError>([] { expect(false, "sums"); }, {"sums", line}));
  });
  EXPECT_TRUE(mentions(errors[0], {"sums"}));
}

TEST(Expect, ANameIsObservedOnce) {
  run_nodes(1, [](Node&) {
    observe("first", 1);
    observe("second", 1);
    EXPECT_TRUE(refuses([] { observe("first", 2); }, {"first"}));
  });
}

}  // namespace
}  // namespace farside::testing
