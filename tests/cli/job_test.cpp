#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "cli/launching.hpp"

namespace farside::testing {
namespace {

Outcome run_scenario(int size, const std::string& name) {
  return run_farside({"run", "-n", std::to_string(size), FARSIDE_TEST_PROGRAMS "/scenario", name});
}

TEST(Job, AProgramOnItsOwnIsAJobOfOneNode) {
  const Outcome outcome = run_command({FARSIDE_TEST_PROGRAMS "/scenario", "meet"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "1 met\n");
}

TEST(Job, AProgramMayRunSeveralJobs) {
  const Outcome outcome =
      run_farside({"run", "-n", "4", FARSIDE_TEST_PROGRAMS "/scenario", "meet", "meet", "meet"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "4 met\n4 met\n4 met\n");
}

TEST(Job, HundredsOfNodesMeet) {
  const Outcome outcome = run_scenario(256, "meet");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "256 met\n");
}

TEST(Job, ANodeThatNeverJoinsIsNamed) {
  const std::string meet = "'" FARSIDE_TEST_PROGRAMS
                           "/scenario"
                           "' meet";
  EXPECT_TRUE(ends_with(run_command(script_job(3, "[ $FARSIDE_RANK = 1 ] || exec " + meet)), 1,
                        {"rank 1 exited without joining"}));
  EXPECT_TRUE(ends_with(run_command(script_job(2, meet + "; [ $FARSIDE_RANK = 0 ] || " + meet)), 1,
                        {"rank 0 exited without joining"}));
}

TEST(Job, AMissingRdmaDeviceIsExplained) {
  if (std::ifstream("/dev/infiniband")) GTEST_SKIP() << "this machine has an RDMA device";
  const Outcome outcome = run_farside(
      {"run", "-n", "2", "--fabric", "verbs", FARSIDE_TEST_PROGRAMS "/scenario", "meet"});
#ifdef FARSIDE_HAVE_VERBS
  EXPECT_TRUE(ends_with(outcome, 1, {"no RDMA device", "shm"}));
#else
  EXPECT_TRUE(ends_with(outcome, 2, {"no fabric 'verbs'", "shm"}));
#endif
}

/// The kernel frees such memory with its last user, however that ends.
TEST(Job, SharedMemoryHasNoNameToLeaveBehind) {
  Subprocess job({FARSIDE_COMMAND, "run", "-n", "2", FARSIDE_TEST_PROGRAMS "/scenario", "wait"});
  std::ifstream maps("/proc/" + job.await_lines(2).front() + "/maps");
  int shared = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") == std::string::npos) continue;
    ++shared;
    EXPECT_NE(line.find("/memfd:"), std::string::npos) << line;
  }
  EXPECT_GT(shared, 0);
  kill(job.pid(), SIGINT);
  EXPECT_TRUE(ends_with(job.finish(), 1, {"interrupted by SIGINT"}));
}

/// The job fails, its last line holds `phrases`, and none of its nodes is left.
void expect_failure(const std::string& scenario, const Words& phrases) {
  const Outcome outcome = run_scenario(3, scenario);
  EXPECT_TRUE(ends_with(outcome, 1, phrases));
  EXPECT_TRUE(std::ranges::all_of(lines_of(outcome.out), has_ended));
}

TEST(BadJob, KilledNode) { expect_failure("killed", {"rank 1 was killed by SIGKILL"}); }
TEST(BadJob, EarlyExit) { expect_failure("exits", {"rank 1 exited in the middle"}); }
TEST(BadJob, Exception) { expect_failure("throws", {"rank 1 failed", "out of cheese"}); }
TEST(BadJob, RankOutOfRange) { expect_failure("bad-rank", {"rank 1 failed", "77"}); }
TEST(BadJob, IndexOutOfRange) { expect_failure("bad-index", {"rank 1 failed", "55", "flag"}); }
TEST(BadJob, NameUsedTwice) { expect_failure("name-twice", {"rank 1 failed", "flag"}); }
TEST(BadJob, ObjectNeverBuilt) { expect_failure("never-built", {"rank 1 failed", "lonely"}); }
TEST(BadJob, NodesDisagree) { expect_failure("disagree", {"table", "111", "222"}); }
TEST(BadJob, TooMuchMemory) { expect_failure("huge", {"huge", "TiB"}); }

Outcome keep_going(const std::string& scenario) {
  return run_command({FARSIDE_COMMAND, "run", "-n", "3", "--keep-going",
                      FARSIDE_TEST_PROGRAMS "/scenario", scenario});
}

TEST(KeepGoing, ChangesNothingIfNobodyFails) {
  const Outcome outcome = keep_going("meet");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
}

TEST(KeepGoing, SparesTheSurvivorsAndNamesTheDead) {
  const Outcome outcome = keep_going("survives");
  EXPECT_EQ(outcome.out, "went on\nwent on\n");
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("farside: rank 1 was killed by SIGKILL\n"));
  EXPECT_TRUE(ends_with(outcome, 1, {"rank 1 was killed by SIGKILL; 2 of 3 nodes finished"}));
}

TEST(KeepGoing, CountsThoseThatFollowed) {
  EXPECT_TRUE(ends_with(keep_going("killed"), 1, {"rank 1 was killed", "0 of 3 nodes finished"}));
}

TEST(KeepGoing, EndsAJobThatCanNeverStart) {
  const Outcome outcome = run_command({FARSIDE_COMMAND, "run", "-n", "2", "--keep-going", "sh",
                                       "-c", R"([ $FARSIDE_RANK = 1 ] && exit 3; exec "$0" meet)",
                                       FARSIDE_TEST_PROGRAMS "/scenario"});
  EXPECT_TRUE(ends_with(outcome, 1, {"rank 1 exited with status 3"}));
}

TEST(KeepGoing, AStoppedNodeThatIsEvictedOnShmIsKilledAndTheCauseIsNamed) {
  const Outcome outcome = keep_going("evicts-stopped");
  EXPECT_EQ(outcome.out, "nothing landed\n");
  EXPECT_TRUE(ends_with(
      outcome, 1,
      {"rank 1 failed: it was evicted by rank 0", "killed its process", "2 of 3 nodes finished"}));
}

}  // namespace
}  // namespace farside::testing
