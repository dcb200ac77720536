#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "support/command.hpp"

namespace farside::testing {
namespace {

constexpr const char* kTuringMachine = FARSIDE_BINARY_DIR "/examples/turing_machine";

void expect_halt(const std::string& machine, const std::string& line) {
  const Outcome outcome = run_command({kTuringMachine, machine});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, line + "\n") << machine;
}

void expect_no_halt(Words arguments, int status, const std::string& cause) {
  arguments.insert(arguments.begin(), kTuringMachine);
  const Outcome outcome = run_command(arguments);
  EXPECT_EQ(outcome.status, status) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, ::testing::HasSubstr(cause));
}

TEST(TuringMachine, RunsTheBusyBeavers) {
  expect_halt("1RB1LB_1LA1RH", "steps=6 ones=4");
  expect_halt("1RB1RH_1LB0RC_1LC1LA", "steps=21 ones=5");
  expect_halt("1RB1LB_1LA0LC_1RH1LD_1RD0RA", "steps=107 ones=13");
  expect_halt("1RB2LB1RH_2LA2RB1LB", "steps=38 ones=9");
}

TEST(TuringMachine, HaltsOnAnyStateOrRuleThatIsNotDefined) {
  expect_halt("1RB1LB_1LA1RC", "steps=6 ones=4");
  expect_halt("1RB1LB_1LA---", "steps=6 ones=4");
  expect_halt("0RZ1RA", "steps=1 ones=0");
}

TEST(TuringMachine, RunsAsAJob) {
  const Outcome outcome = run_farside({"run", "-n", "1", "--", kTuringMachine, "1RB1LB_1LA1RH"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "steps=6 ones=4\n");
}

TEST(TuringMachine, RefusesBadNotation) {
  expect_no_halt({}, 2, "usage");
  expect_no_halt({""}, 2, "2 to 10 rules");
  expect_no_halt({"1RB1L"}, 2, "2 to 10 rules");
  expect_no_halt({"1RB1LB_"}, 2, "as long as the first");
  expect_no_halt({"1RB1LB_1LA"}, 2, "as long as the first");
  expect_no_halt({"2RB1LB"}, 2, "'2RB' must write a symbol from 0 to 1");
  expect_no_halt({"1XB1LB"}, 2, "L or R");
  expect_no_halt({"1Rb1LB"}, 2, "A to Z");
  expect_no_halt({"1RB1LB", "many"}, 2, "budget");
}

TEST(TuringMachine, StopsAMachineThatDoesNotHalt) {
  expect_no_halt({"1RA1RA"}, 1, "ran off its tape");
  expect_no_halt({"1LA1LA"}, 1, "ran off its tape");
  expect_no_halt({"0RB0RB_0LA0LA", "100000"}, 1, "step budget of 100000");
}

}  // namespace
}  // namespace farside::testing
