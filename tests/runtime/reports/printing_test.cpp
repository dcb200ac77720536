#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <farside/farside.hpp>
#include <fstream>
#include <sstream>

#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;

std::string errors_of_process(pid_t pid) {
  std::ostringstream text;
  text << std::ifstream("/proc/" + std::to_string(pid) + "/fd/2").rdbuf();
  return text.str();
}

bool prints(pid_t pid, const std::string& pattern) {
  return comes_true([&] { return Value(errors_of_process(pid), ContainsRegex(pattern)); });
}

/// Keeps this process's standard error in a file.
class Reports : public ::testing::Test {
 protected:
  Reports() { dup2(base::Descriptor(memfd_create("errors", 0)).get(), STDERR_FILENO); }
  void TearDown() override { dup2(former_.get(), STDERR_FILENO); }

  static std::string printed() { return errors_of_process(getpid()); }

 private:
  base::Descriptor former_{dup(STDERR_FILENO)};
};

std::atomic<int> own_handler_calls = 0;
void own_handler(int /*signal*/) { ++own_handler_calls; }

sighandler_t handler_of(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

TEST_F(Reports, ALongWaitMakesTheBusyNodePrintToo) {
  run_nodes(2,
            [](Node& node) {
              Barrier barrier(node, "step");
              if (node.rank() == 1) {
                EXPECT_TRUE(prints(getpid(), "rank 0:   thread 0: waiting .* of \"step\""));
                EXPECT_TRUE(prints(getpid(),
                                   "farside: rank 1: a wait on rank 0 is taking long\n"
                                   "farside: rank 1:   thread 0: running\n"));
              }
              barrier.arrive_and_wait();
            },
            {.report_after = 20ms});
}

TEST_F(Reports, AwaitsThatMayBeDeadlockedAreNamedAndGoOn) {
  const auto body = [](Node& node) {
    const Region<Word> flag(node, "flag");
    const Deadline end = Deadline::clock::now() + 30s;
    const auto is_reported = [] {
      return Value(printed(), HasSubstr("rank 1:   thread 0: waiting"));
    };
    node.await(
        [&] { return flag.local().load() == 1 || is_reported() || Deadline::clock::now() > end; });
    EXPECT_TRUE(is_reported());
  };
  run_nodes(2, body, {.stall_timeout = 50ms, .report_after = 1h});
}

TEST_F(Reports, BackOff) {
  Job job({.report_after = 4ms});
  const Deadline start = Deadline::clock::now();
  job.node().await([&] { return Deadline::clock::now() > start + 300ms && !printed().empty(); });
  job.finish();
  int most = 0;
  for (auto due = 4ms; start + due < Deadline::clock::now(); due *= 4) ++most;
  EXPECT_THAT(lines_of(printed()), Contains(HasSubstr("is taking long")).Times(Le(most)));
}

TEST_F(Reports, WaitsThatMayRightlyLastAreNoStall) {
  Job job({.report_after = 50ms});
  Node& node = job.node();
  const auto never = [] { return false; };
  {
    const Object service(node, "service", "Service");
    node.spawn_daemon(service, [&](Daemon& daemon) { EXPECT_FALSE(daemon.await(never)); });
    node.spawn([&] { EXPECT_FALSE(node.await_until(Deadline::clock::now() + 300ms, never)); })
        .join();
  }
  job.finish();
  // A loaded machine may be slow to build the object or to fence, and that does count.
  EXPECT_THAT(printed(), Not(HasSubstr("with a deadline")));
}

TEST_F(Reports, NoHandlerIsInstalledUnasked) {
  const Job job;
  for (const int signal : {SIGUSR1, SIGUSR2, SIGQUIT}) {
    EXPECT_THAT(handler_of(signal), ::testing::AnyOf(SIG_DFL, SIG_IGN));
  }
}

TEST_F(Reports, ASignalMakesEachNodePrintAndTheHandlerComesBack) {
  const sighandler_t former = std::signal(SIGUSR2, own_handler);
  run_nodes(2,
            [](Node& node) {
              Barrier barrier(node, "started");
              barrier.arrive_and_wait();
              if (node.rank() == 0) raise(SIGUSR2);
              EXPECT_TRUE(prints(getpid(), std::to_string(node.rank()) + ": report on a signal\n"));
            },
            {.report_signal = SIGUSR2});
  EXPECT_EQ(std::signal(SIGUSR2, former), own_handler);
}

TEST_F(Reports, TheEnvironmentLeavesTheProgramItsHandler) {
  const sighandler_t former = std::signal(SIGUSR2, own_handler);
  setenv("FARSIDE_REPORT_SIGNAL", "USR2", 1);
  run_nodes(1, [](Node&) { raise(SIGUSR2); });
  unsetenv("FARSIDE_REPORT_SIGNAL");
  std::signal(SIGUSR2, former);
  EXPECT_EQ(own_handler_calls.exchange(0), 1);
}

TEST_F(Reports, BadSettingsAreRefused) {
  const auto refusal = [](const JobOptions& options) {
    return thrown<UsageError>([&] { const Job job(options); });
  };
  EXPECT_THAT(refusal({.report_after = -1ms}), HasSubstr("report_after -1 is out of range"));
  for (const int signal : {SIGKILL, SIGSEGV, -1, 1000}) {
    EXPECT_THAT(refusal({.report_signal = signal}), HasSubstr("use USR1"));
  }
  for (const std::string name : {"USR3", "10x", "SIG", "99999999999999999999"}) {
    const Outcome outcome = run_command({"/usr/bin/env", "FARSIDE_REPORT_SIGNAL=" + name,
                                         FARSIDE_COMMAND, "run", "-n", "1", "true"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("FARSIDE_REPORT_SIGNAL is \"" + name));
  }
}

TEST(LauncherReports, ReachEveryNodeAndEndNone) {
  Subprocess job({FARSIDE_COMMAND, "run", "-n", "2", FARSIDE_TEST_PROGRAMS "/scenario", "wait"});
  job.await_lines(2);
  kill(job.pid(), SIGUSR1);
  EXPECT_TRUE(prints(job.pid(), "rank 0:   thread 0: "));
  EXPECT_TRUE(prints(job.pid(), "rank 1:   thread 0: "));
  kill(job.pid(), SIGTERM);
  EXPECT_THAT(job.finish().err, HasSubstr("SIGTERM"));
}

TEST(LauncherReports, HarmNoProcessThatHasNotJoined) {
  Subprocess job({FARSIDE_COMMAND, "run", "-n", "1", "sh", "-c", "echo up; sleep 1; echo alive"});
  job.await_lines(1);
  kill(job.pid(), SIGUSR1);
  EXPECT_THAT(job.finish().out, HasSubstr("alive"));
}

}  // namespace
}  // namespace farside::testing
