#include <csignal>
#include <fstream>

#include "checking.hpp"

namespace farside::testing {
namespace {

void expect_incomplete(const Outcome& outcome, const std::string& reason) {
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.out, StartsWith("incomplete: "));
  EXPECT_THAT(outcome.out, HasSubstr(reason));
}

void expect_refused(const Outcome& outcome, const std::string& reason) {
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(reason));
}

pid_t await_pid(const ScratchFile& file) {
  pid_t pid = 0;
  EXPECT_TRUE(comes_true([&] { return static_cast<bool>(std::ifstream(file.path) >> pid); }));
  return pid;
}

TEST(CheckEnding, TheProgramGetsItsThreadLimitAndNoInput) {
  EXPECT_EQ(check_case("threads").status, 0);
  EXPECT_EQ(check_case("stdin").status, 0);
}

TEST(CheckEnding, WhatCannotBeModelledIsIncomplete) {
  expect_incomplete(check_case("job"), "constructs a farside::Job");
  expect_incomplete(check_case("job-inside"), "constructs a farside::Job");
  expect_incomplete(check_case("nested"), "inside another");
  expect_incomplete(check_case("own-rank"), "its own rank");
  expect_incomplete(check_case("exit"), "ended inside farside::run");
}

TEST(CheckEnding, AFailureOutsideRunIsNotVerified) {
  expect_incomplete(check_case("fail-after"), "exited with status 7");
  expect_incomplete(check_case("die-after"), "killed by SIGKILL");
}

TEST(CheckEnding, EachLimitIsIncomplete) {
  expect_incomplete(check_case("endless", {"--max-executions", "5"}), "\n5 executions");
  expect_incomplete(check_case("endless", {"--max-steps", "5"}), "5 steps");
  expect_incomplete(check_case("endless", {"--timeout", "0.2"}), "time limit of 0.2 s");
  expect_incomplete(check_case("endless", {"--max-memory", "1M"}), "memory limit");
}

TEST(CheckEnding, TheTimeLimitHoldsOutsideRun) {
  const ScratchFile file(".pid");
  expect_incomplete(run_command(check_line({"hang", file.path}, {"--timeout", "1"})), "time limit");
  EXPECT_EQ(process_state(await_pid(file)), 'X');
}

TEST(CheckEnding, AnInterruptLeavesNoProcess) {
  const ScratchFile file(".pid");
  Subprocess check(check_line({"hang", file.path}));
  const pid_t grandchild = await_pid(file);
  kill(-check.pid(), SIGINT);  // as a terminal does
  expect_incomplete(check.finish(), "interrupted by SIGINT");
  EXPECT_EQ(process_state(grandchild), 'X');
}

TEST(CheckEnding, AnInterruptKeepsWhatWasReported) {
  expect_incomplete(check_case("interrupt"), "interrupted by SIGTERM\n2 executions");
}

TEST(CheckEnding, SparesTheShellsProcesses) {
  Subprocess shell({"/bin/bash", "-c", R"(exec "$0" check -n 2 "$1" racy > >(cat))", FARSIDE_TOOL,
                    FARSIDE_CASES});
  EXPECT_THAT(shell.await_lines(1).front(), StartsWith("verified"));
}

TEST(CheckUsage, BadInputIsRefused) {
  expect_refused(check_case("nothing"), "never called farside::run");
  expect_refused(check_case("no such case"), "killed by SIGABRT");
  expect_refused(run_farside({"check", "-n", "2", "./absent"}), "no such program");
  expect_refused(run_farside({"check", "-n", "2"}), "name a program");
  expect_refused(run_farside({"check", "-n", "65", "true"}), "-n");
  expect_refused(check_case("racy", {"-j", "0"}), "-j");
  expect_refused(check_case("racy", {"--seed", "1"}), "--sample");
  expect_refused(check_case("racy", {"--witness", "x.png"}), ".svg");
}

TEST(CheckUsage, HelpSaysWhatTheModelLeavesOut) {
  EXPECT_THAT(run_farside({"check", "--help"}).out, HasSubstr("leaves out weaker hosts"));
}

}  // namespace
}  // namespace farside::testing
