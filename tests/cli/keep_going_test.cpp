#include <gmock/gmock.h>

#include "cli/launching.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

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
  EXPECT_THAT(outcome.err, HasSubstr("farside: rank 1 was killed by SIGKILL\n"));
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
