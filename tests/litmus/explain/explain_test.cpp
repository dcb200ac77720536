#include <gmock/gmock.h>

#include <sstream>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/explain/explain.hpp"
#include "litmus/explain/wording.hpp"
#include "litmus/generate.hpp"
#include "replay.hpp"
#include "samples.hpp"

namespace farside::litmus {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

void expect_sound(const Test& test, const Explanation& answer) {
  SCOPED_TRACE(answer.text);
  if (answer.reachable) {
    const model::FinalState state = replay(test, answer.steps);
    EXPECT_TRUE(test.is_sought(state));
    EXPECT_THAT(answer.text, HasSubstr("can end with " + state_text(test, state) + ","));
  }
  EXPECT_EQ(answer.cycles.empty(), answer.candidates == 0);
  for (const Reasons& cycle : answer.cycles) EXPECT_TRUE(is_closed(cycle));
}

TEST(Explain, GivesEachPublishedVerdictWithStepsOrACycle) {
  std::istringstream rows(contents_of(corpus() / "rdma/expected.tsv"));
  std::string rest;
  std::getline(rows, rest);
  int count = 0;
  for (std::string name, verdict; rows >> name >> verdict && std::getline(rows, rest); ++count) {
    const auto test = corpus_test(name);
    const Explanation answer = explained(test);
    EXPECT_EQ(answer.reachable, verdict == "allowed") << name;
    EXPECT_EQ(answer.reachable, answer.cycles.empty()) << name;
  }
  EXPECT_GE(count, 40);
}

TEST(Explain, IsSoundOnTheCorpus) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(corpus())) {
    if (file.path().extension() != ".litmus") continue;
    const auto test = parse(contents_of(file));
    expect_sound(test, explained(test));
  }
}

TEST(Explain, IsSoundOnGeneratedTests) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const auto test = generate(seed);
    expect_sound(test, explained(test));
  }
}

TEST(Explain, StepsOutOfOrderDoNotReplay) {
  const auto test = corpus_test("put-late-read");
  std::vector<std::string> steps = explained(test).steps;
  std::swap(steps[1], steps[2]);
  EXPECT_THROW(replay(test, steps), std::runtime_error);
}

TEST(Explain, ShowsWhenAPutIsPostedAndWhenItReads) {
  EXPECT_THAT(explained(corpus_test("put-late-read")).steps,
              ElementsAre("P0 posts a put from x to z on node 1 (`~z := x`)",
                          "P0 stores x = 1 (`x := 1`): it reaches memory at once",
                          "the NIC reads x = 1 for P0's put (`~z := x`)",
                          "P0's put lands (`~z := x`): z = 1 on node 1"));
}

TEST(Explain, ShowsAnAcknowledgementBeforeALateLanding) {
  EXPECT_THAT(explained(corpus_test("SB-polls")).text,
              ::testing::ContainsRegex("acknowledges P.'s put .*: . = 1 is on its way.*"
                                       "poll returns.*has not landed yet.*put lands"));
}

TEST(Explain, ShowsWhatTheNicDoesForAFence) {
  const auto test =
      parse("RDMA fences\n{ x@1; }\nP0@0 ;\nrfence(1) ;\ngfence(1) ;\nexists (x=0)\n");
  EXPECT_THAT(explained(test).steps, ElementsAre("P0 posts a remote_fence to node 1 (`rfence(1)`)",
                                                 HasSubstr("P0's remote_fence is over"),
                                                 "P0 posts a global_fence to node 1 (`gfence(1)`)",
                                                 HasSubstr("P0's global_fence reaches node 1"),
                                                 "P0 passes a global_fence (`gfence(1)`)"));
}

TEST(Explain, FoldsCyclicCausality) {
  const Explanation answer = explained(corpus_test("LB-gets-polls"));
  ASSERT_EQ(answer.cycles.size(), 1);
  EXPECT_EQ(edges_of(answer.cycles[0]), "po completion po rf po completion po rf");
}

TEST(Explain, KeepsTheFenceThatMakesTheOrder) {
  const Explanation answer = explained(corpus_test("SB-cpu-mfences"));
  ASSERT_EQ(answer.cycles.size(), 1);
  EXPECT_THAT(answer.cycles[0][0].to, HasSubstr("mfence"));
}

TEST(Explain, GivesACycleForEachOrderOfTwoAtomics) {
  const Explanation answer = explained(corpus_test("RFAA-RFAA"));
  EXPECT_EQ(answer.candidates, 2);
  ASSERT_EQ(answer.cycles.size(), 3);
  EXPECT_EQ(edges_of(answer.cycles[0]), "atomic rb mo");
  EXPECT_EQ(edges_of(answer.cycles[1]), "rb atomic");
}

TEST(Explain, TakesNoValueOutOfThinAir) {
  const Explanation answer = explained(
      parse("RDMA air\n{ x@0; y@0; }\nP0@0 | P1@0 ;\nx := y | y := x ;\nexists (x=42)\n"));
  EXPECT_FALSE(answer.reachable);
  EXPECT_EQ(answer.candidates, 0);
  EXPECT_THAT(answer.text, HasSubstr("No execution even produces those values"));
}

TEST(Explain, StopsAtTheBudget) {
  std::string text = "RDMA many\n{ x@0; }\nP0@0 | P1@0 | P2@0 ;\n";
  for (int row = 0; row < 8; ++row) text += "x := 1 | x := 2 | x := 3 ;\n";
  base::Budget budget({.time = std::chrono::seconds(0)});
  EXPECT_THROW(explain(parse(text + "exists (x=4)\n"), budget), base::LimitReached);
}

TEST(Candidates, IncludeEachExecutionOnce) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    auto test = generate(seed, {.size = 5});
    test.condition = {};
    test.filter.reset();
    test.quantifier = Quantifier::kExists;
    explore::ScriptProgram program(test.script);
    explore::Search search(program);
    int executions = 0;
    while (const auto ending = search.next())
      executions += ending == explore::Ending::kComplete ? 1 : 0;

    base::Budget budget;
    int allowed = 0;
    ASSERT_TRUE(for_each_candidate(test, budget, [&](const Execution& candidate) {
      allowed += model::Consistency().holds(candidate.graph) ? 1 : 0;
      return true;
    }));
    EXPECT_EQ(allowed, executions) << "seed " << seed;
  }
}

}  // namespace
}  // namespace farside::litmus
