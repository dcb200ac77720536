#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/launching.hpp"

namespace farside::testing {
namespace {

/// Prints the ids of the node, a child, and an orphan that has left the node's session.
constexpr const char* kDescendants = "echo $$; sleep 100 & echo $!; (setsid sleep 100 & echo $!); ";

/// Waits in a way that lets a trap run at once.
constexpr const char* kIdle = "while :; do sleep 100 & wait; done";

TEST(Ending, TheFirstFailureIsNamedAndSurvivorsGetSigterm) {
  const Outcome outcome = run_command(script_job(3, std::string(R"(
      trap 'echo term; exit 9' TERM; [ $FARSIDE_RANK != 2 ] || exit 7; )") +
                                                        kIdle));
  EXPECT_EQ(outcome.err, "farside: rank 2 exited with status 7\n");
  EXPECT_EQ(outcome.out, "term\nterm\n");
  EXPECT_EQ(outcome.status, 1);
}

TEST(Ending, ASurvivorThatIgnoresSigtermIsKilled) {
  const Outcome outcome = run_command(
      script_job(2, "trap '' TERM; [ $FARSIDE_RANK = 0 ] || kill -USR1 $$; exec sleep 100"));
  EXPECT_TRUE(ends_with(outcome, 1, {"rank 1 was killed by SIGUSR1"}));
}

TEST(Ending, AVictimIsNamedAheadOfThePeersThatMissedIt) {
  const Outcome outcome = run_command({FARSIDE_COMMAND, "run", "-n", "2", "bash", "-c", R"(
      [ $FARSIDE_RANK = 0 ] && exec sleep 100
      echo 0 abandoned lost a peer >&$FARSIDE_STATUS_FD; kill -KILL $$)"});
  EXPECT_TRUE(ends_with(outcome, 1, {"rank 1 was killed by SIGKILL"}));
}

TEST(Ending, NoDescendantOutlivesTheJob) {
  const Outcome outcome = run_command(script_job(2, kDescendants));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(std::ranges::count_if(lines_of(outcome.out), has_ended), 6) << outcome;
}

TEST(Ending, NoDescendantOutlivesAKilledLauncher) {
  const Subprocess job(script_job(2, std::string(kDescendants) + "wait"));
  const Words pids = job.await_lines(6);
  ASSERT_TRUE(std::ranges::none_of(pids, has_ended));
  kill(-job.pid(), SIGKILL);
  EXPECT_TRUE(comes_true([&] { return std::ranges::all_of(pids, has_ended); }));
}

TEST(Ending, NoNodeOutlivesAKilledSupervisor) {
  Subprocess job(script_job(1, "echo $PPID; echo $$; exec sleep 100"));
  const Words pids = job.await_lines(2);
  kill(std::stoi(pids[0]), SIGKILL);
  EXPECT_TRUE(ends_with(job.finish(), 1, {"keeper", "SIGKILL"}));
  EXPECT_TRUE(comes_true([&] { return has_ended(pids[1]); }));
}

TEST(Ending, ASignalToTheWholeGroupReachesEachNodeOnce) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    Subprocess job(script_job(2, "trap 'echo got; seen=1' " + std::to_string(signal) + R"(
        echo up; until [ $seen ]; do sleep 0.02 & wait; done; sleep 0.2)"));
    job.await_lines(2);
    kill(-job.pid(), signal);
    const Outcome outcome = job.finish();
    EXPECT_EQ(outcome.out, "up\nup\ngot\ngot\n");
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

TEST(Ending, ASecondInterruptKills) {
  Subprocess job(script_job(2, std::string("trap 'echo got' INT; echo up; ") + kIdle));
  job.await_lines(2);
  kill(job.pid(), SIGINT);
  job.await_lines(4);
  // The deadline after one interrupt would end the job too, but only after many more of these.
  for (int sent = 0; sent < 25 && process_state(job.pid()) != 'X'; ++sent) {
    usleep(200'000);
    kill(job.pid(), SIGINT);
  }
  EXPECT_EQ(process_state(job.pid()), 'X');
  const Outcome outcome = job.finish();
  EXPECT_TRUE(ends_with(outcome, 1, {"interrupted by SIGINT"}));
  EXPECT_EQ(outcome.out, "up\nup\ngot\ngot\n");
}

TEST(Ending, ASignalWorksWhileNobodyReadsTheOutput) {
  // More than one pipe holds, so the launcher is stuck when the node sends it the signal.
  const Subprocess job({"bash", "-c", R"(exec "$0" run -n 1 sh -c "
      yes | head -c 90000; kill -TERM $$; exec sleep 100" > >(exec sleep 100))",
                        FARSIDE_COMMAND});
  EXPECT_TRUE(comes_true([&] { return process_state(job.pid()) == 'X'; }));
}

TEST(Ending, SuspendingTheLauncherSuspendsTheNodes) {
  const Subprocess job(script_job(1, "echo $$; exec sleep 100"));
  const pid_t node = std::stoi(job.await_lines(1).front());
  kill(job.pid(), SIGTSTP);
  EXPECT_TRUE(
      comes_true([&] { return process_state(node) == 'T' && process_state(job.pid()) == 'T'; }));
  kill(job.pid(), SIGCONT);
  EXPECT_TRUE(comes_true([&] { return process_state(node) == 'S'; }));
}

}  // namespace
}  // namespace farside::testing
