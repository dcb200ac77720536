// The three forms of the model agree.

#include <gtest/gtest.h>

#include "executions.hpp"
#include "explore/script_program.hpp"
#include "litmus/generate.hpp"
#include "model/machines/machines.hpp"
#include "support/seeds.hpp"

namespace farside::test {
namespace {

using testing::seeds;

std::set<model::FinalState> explore_graphs(const model::Script& script) {
  std::set<model::FinalState> states;
  explore::ScriptProgram program(script);
  explore::Search search(program);
  while (const std::optional<explore::Ending> ending = search.next()) {
    if (ending == explore::Ending::kComplete) states.insert(program.final_state(search.graph()));
  }
  return states;
}

TEST(Engines, AgreeOnGeneratedPrograms) {
  const std::uint64_t programs = seeds(3000);
  std::uint64_t with_a_race = 0;
  base::Budget budget;
  for (std::uint64_t seed = 0; seed < programs; ++seed) {
    // Each further statement takes several times as long.
    const auto size = static_cast<std::uint32_t>(seed % 16 == 0 ? 8 : 5 + seed % 3);
    const model::Script script = litmus::generate(seed, {.size = size}).script;
    const std::set<model::FinalState> states = explore_graphs(script);
    ASSERT_TRUE(states == explore_simple(script, budget)) << "seed " << seed << ", size " << size;
    ASSERT_TRUE(states == explore_concrete(script, budget)) << "seed " << seed << ", size " << size;
    if (states.size() > 1) ++with_a_race;
  }
  std::cout << with_a_race << " of " << programs << " programs have several final states\n";
  EXPECT_GT(with_a_race, programs / 2);
}

TEST(Engines, MachinesStopAtTheirBudget) {
  const model::Script script = litmus::generate(1, {.size = 40}).script;
  base::Budget budget({.time = std::chrono::seconds(0)});
  EXPECT_THROW(explore_simple(script, budget), base::LimitReached);
  EXPECT_THROW(explore_concrete(script, budget), base::LimitReached);
}

}  // namespace
}  // namespace farside::test
