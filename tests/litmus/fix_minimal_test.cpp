// Holds `fix` against brute force, which tries every insertion at every place.

#include <gtest/gtest.h>

#include <set>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/corpus.hpp"
#include "litmus/fix/fix.hpp"
#include "litmus/generate.hpp"
#include "litmus/print.hpp"

namespace farside::testing {
namespace {

using litmus::Insertion;
using litmus::Repair;
using Add = Insertion::Kind;
using Is = model::Statement::Kind;

/// Those that pass the filter.
std::set<model::FinalState> states_of(const litmus::Test& test) {
  std::set<model::FinalState> states;
  explore::ScriptProgram program(test.script);
  explore::Search search(program);
  while (const auto ending = search.next()) {
    if (*ending != explore::Ending::kComplete) continue;
    const model::FinalState state = program.final_state(search.graph());
    if (!test.filter || test.filter->holds_in(state)) states.insert(state);
  }
  return states;
}

bool is_repaired(const litmus::Test& test) {
  const std::set<model::FinalState> states = states_of(test);
  return !states.empty() &&
         std::ranges::none_of(states, [&](const auto& state) { return test.is_sought(state); });
}

std::vector<Insertion> every_insertion(const litmus::Test& test) {
  std::vector<Insertion> all;
  for (model::ThreadId thread = 0; thread < test.script.threads.size(); ++thread) {
    const auto& statements = test.script.threads[thread].statements;
    for (std::uint32_t before = 0; before <= statements.size(); ++before) {
      all.push_back({thread, before, Add::kMemoryFence});
      for (Rank peer = 0; peer <= test.script.last_node(); ++peer) {
        all.push_back({thread, before, Add::kRemoteFence, peer});
        all.push_back({thread, before, Add::kGlobalFence, peer});
      }
      for (std::uint32_t index = 0; index < before; ++index) {
        const Is kind = statements[index].kind;
        if (kind < Is::kPut || kind > Is::kRemoteCompareSwap) continue;
        all.push_back({thread, before, Add::kWait, 0, index});
      }
    }
  }
  std::ranges::sort(all);
  return all;
}

bool can_repair(const litmus::Test& test, std::vector<Insertion>& chosen,
                std::span<const Insertion> rest, int allowance) {
  if (is_repaired(with_insertions(test, chosen))) return true;
  for (std::size_t index = 0; index < rest.size(); ++index) {
    const int left = allowance - cost_of(rest[index].kind);
    if (left < 0) continue;
    chosen.push_back(rest[index]);
    if (can_repair(test, chosen, rest.subspan(index + 1), left)) return true;
    chosen.pop_back();
  }
  return false;
}

/// Brute force looks for cheaper repairs up to `most_cost`.
Repair::Verdict check_repair(const litmus::Test& test, int most_cost) {
  SCOPED_TRACE(print(test));
  base::Budget budget;
  const Repair repair = fix(test, budget);
  const std::vector<Insertion> all = every_insertion(test);
  if (repair.verdict == Repair::Verdict::kRepaired) {
    EXPECT_TRUE(is_repaired(litmus::parse(repair_text(test, repair))));
    EXPECT_TRUE(std::ranges::includes(states_of(test),
                                      states_of(with_insertions(test, repair.insertions))));
    std::vector<Insertion> cheaper;
    EXPECT_FALSE(can_repair(test, cheaper, all, std::min(repair.cost - 1, most_cost)))
        << print(with_insertions(test, cheaper));
  } else if (repair.verdict == Repair::Verdict::kImpossible) {
    EXPECT_FALSE(is_repaired(test) || is_repaired(with_insertions(test, all)));
  } else {
    EXPECT_TRUE(is_repaired(test) || states_of(test).empty());
  }
  return repair.verdict;
}

/// Makes the test seek exactly one state that fences can take away, if it has one.
bool seek_a_weak_state(litmus::Test& test) {
  using Kind = litmus::Proposition::Kind;
  const auto fenced = states_of(with_insertions(test, every_insertion(test)));
  for (const model::FinalState& state : states_of(test)) {
    if (fenced.empty() || fenced.contains(state)) continue;
    test.quantifier = litmus::Quantifier::kExists;
    test.condition = {Kind::kAnd};
    const auto pin = [&](model::ThreadId thread, const std::vector<Word>& values) {
      for (std::uint32_t index = 0; index < values.size(); ++index) {
        test.condition.operands.push_back({Kind::kEquals, {thread, index}, values[index]});
      }
    };
    pin(model::kNone, state.memory);
    for (model::ThreadId id = 0; id < state.registers.size(); ++id) pin(id, state.registers[id]);
    return true;
  }
  return false;
}

TEST(Minimal, OnTheCorpus) {
  int repaired = 0;
  for (const litmus::Test& test : corpus_tests("")) {
    repaired += check_repair(test, 6) == Repair::Verdict::kRepaired ? 1 : 0;
  }
  EXPECT_GE(repaired, 15);
}

TEST(Minimal, OnGeneratedTests) {
  int weak = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    litmus::Test test = litmus::generate(seed, {.size = 6});
    check_repair(test, 3);
    if (!seek_a_weak_state(test)) continue;
    EXPECT_EQ(check_repair(test, 3), Repair::Verdict::kRepaired) << print(test);
    ++weak;
  }
  EXPECT_GE(weak, 25);
}

}  // namespace
}  // namespace farside::testing
