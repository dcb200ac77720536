#include "litmus/herd7_log.hpp"

#include "fixtures.hpp"
#include "litmus/answers.hpp"
#include "litmus/parse/parse.hpp"

namespace farside::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

/// Six executions: x ends as each of three values in two of them.
litmus::Test race(const std::string& question) {
  return litmus::parse(
      "RDMA race\n{ x@0; y@0=7; }\nP0@0 | P1@0 | P2@0 ;\nx := 10 | x := 9 | x := -1 ;\n"
      "r0 := y | | ;\n" +
      question);
}

std::string report_of(const litmus::Test& test, litmus::Engine engine = litmus::Engine::kGraph) {
  base::Budget budget;
  return report(test, run_engine(test, engine, budget), 0.126);
}

TEST(Report, OrdersStatesAsSignedNumbers) {
  const std::string text = report_of(race("exists (x=9)"));
  EXPECT_EQ(
      without_time_and_hash(text),
      "Test race Allowed\nStates 3\n[x]=-1;\n[x]=9;\n[x]=10;\nOk\nWitnesses\n"
      "Positive: 2 Negative: 4\nCondition exists ([x]=9)\nObservation race Sometimes 2 4\n\n");
  EXPECT_THAT(text, ContainsRegex("2 4\nTime race 0.13\nHash=[0-9a-f]{32}\n\n$"));
}

TEST(Report, SwapsWitnessesForNotExists) {
  const std::string text = report_of(race("~exists (x=9)"));
  EXPECT_THAT(text, HasSubstr("Test race Forbidden\n"));
  EXPECT_THAT(text, HasSubstr("No\nWitnesses\nPositive: 4 Negative: 2\n"
                              "Condition ~exists ([x]=9)\nObservation race Sometimes 2 4\n"));
  EXPECT_THAT(report_of(race("~exists (x=0)")),
              HasSubstr("Ok\nWitnesses\nPositive: 6 Negative: 0"));
}

TEST(Report, ForallNeedsEveryExecution) {
  EXPECT_THAT(report_of(race("forall (x=9)")), HasSubstr("No\nWitnesses\nPositive: 2 Negative: 4"));
  EXPECT_THAT(report_of(race("forall (y=7)")), ContainsRegex("Required\n.*\nOk\n.*Always 6 0\n"));
}

TEST(Report, FilterDropsExecutionsAndShowsNothing) {
  EXPECT_THAT(report_of(race("filter (x=9)\nexists (y=7)")),
              HasSubstr("States 1\n[y]=7;\nOk\nWitnesses\nPositive: 2 Negative: 0\n"));
  EXPECT_THAT(report_of(race("filter (x=0)\nforall (y=7)")),
              ContainsRegex("States 0\nOk\n.*Never 0 0\n"));
}

TEST(Report, LocationsAddToAStateWithRegistersFirst) {
  EXPECT_THAT(report_of(race("locations [y; 0:r0;]\nexists (x=9)")),
              HasSubstr("\n0:r0=7; [x]=9; [y]=7;\n"));
}

TEST(Report, MachinesCountStates) {
  for (const auto engine : {litmus::Engine::kSimple, litmus::Engine::kConcrete}) {
    EXPECT_THAT(report_of(race("exists (x=9)"), engine), HasSubstr("race Sometimes 1 2\n"));
  }
}

TEST(Report, BracketsConditionsAsHerd7Does) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"((x=1 /\ y=2) \/ (x=3))", R"([x]=1 /\ [y]=2 \/ [x]=3)"},
      {R"(x=1 /\ (y=2 \/ x=3))", R"([x]=1 /\ ([y]=2 \/ [x]=3))"},
      {R"(x=1 /\ (y=2 /\ x=3))", R"([x]=1 /\ [y]=2 /\ [x]=3)"},
      {R"((not x=1) /\ not (y=2 \/ true))", R"(not ([x]=1) /\ not ([y]=2 \/ true))"},
      {R"((x=1 /\ y=2) => (x=3 \/ false))", R"(([x]=1 /\ [y]=2) => ([x]=3 \/ false))"},
      {R"(x=1 \/ (y=2 => x=-3))", R"([x]=1 \/ ([y]=2 => [x]=-3))"}};
  for (const auto& [written, printed] : cases) {
    EXPECT_EQ(condition_text(race("exists " + written)), "exists (" + printed + ")");
  }
}

TEST(Report, HashFollowsMeaningAndNotLayout) {
  EXPECT_EQ(hash_text(race("exists (x=9)")), hash_text(race("\r\n exists  [x] = 9 (* same *)")));
  EXPECT_NE(hash_text(race("exists (x=9)")), hash_text(race("exists (x=10)")));
}

TEST(CrossCheck, ShowsAStateThatAnEngineMisses) {
  const litmus::Test test = race("exists (y=7)");
  base::Budget budget;
  const auto all = final_states(test.script, litmus::Engine::kGraph, budget);
  auto fewer = all;
  fewer.erase(fewer.begin());
  litmus::Answers answers;
  answers.differences = differences(test, {all, all, all});
  EXPECT_FALSE(answers.shows_violation());

  answers.differences = differences(test, {all, fewer, all});
  EXPECT_TRUE(answers.shows_violation());
  EXPECT_THAT(answers_text(test, answers),
              HasSubstr("Cross-check race Differ\n"
                        "0:r0=7; [x]=9; [y]=7; reached by graph and concrete, not by simple\n"));
  EXPECT_THAT(answers_json("", test, answers, ""), HasSubstr(R"("missed_by":["simple"])"));
}

TEST(Answers, AForbiddenOutcomeOnAFabricIsAViolation) {
  litmus::Answers answers;
  for (const bool allowed : {false, true}) {
    answers.histogram = {.rows = {{.values = {1}, .count = 1, .allowed = allowed}}};
    EXPECT_EQ(answers.shows_violation(), !allowed);
  }
}

}  // namespace
}  // namespace farside::testing
