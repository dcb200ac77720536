#include "litmus/engines.hpp"

#include <fmt/format.h>

#include "explore/script_program.hpp"
#include "litmus/herd7_log.hpp"
#include "model/machines/machines.hpp"

namespace farside::litmus {

void Result::add_execution(const Test& test, const model::FinalState& state) {
  if (!test.passes_filter(state)) return;
  states.insert(test.shown_in(state));
  ++(test.condition.holds_in(state) ? holding : failing);
}

void Result::add_state(const Test& test, const model::FinalState& state) {
  if (!states.contains(test.shown_in(state))) add_execution(test, state);
}

bool Result::satisfies(Quantifier quantifier) const {
  return (sought(quantifier) > 0) == (quantifier == Quantifier::kExists);
}

std::string_view engine_name(Engine engine) {
  if (engine == Engine::kGraph) return "graph";
  return engine == Engine::kSimple ? "simple" : "concrete";
}

Result run_engine(const Test& test, Engine engine, base::Budget& budget) {
  Result result;
  if (engine == Engine::kGraph) {
    explore::for_each_execution(test.script, budget,
                                [&](const auto&, const model::FinalState& state) {
                                  result.add_execution(test, state);
                                  return true;
                                });
  } else {
    for (const model::FinalState& state : final_states(test.script, engine, budget)) {
      result.add_state(test, state);
      budget.spend();
    }
  }
  return result;
}

std::set<model::FinalState> final_states(const model::Script& script, Engine engine,
                                         base::Budget& budget) {
  if (engine == Engine::kSimple) return model::explore_simple(script, budget);
  if (engine == Engine::kConcrete) return model::explore_concrete(script, budget);
  std::set<model::FinalState> states;
  explore::for_each_execution(script, budget, [&](const auto&, model::FinalState state) {
    states.insert(std::move(state));
    return true;
  });
  return states;
}

std::vector<Difference> differences(
    const Test& test, const std::array<std::set<model::FinalState>, kEngines.size()>& reached) {
  std::set<model::FinalState> all;
  for (const auto& states : reached) {
    for (const model::FinalState& state : states) {
      base::Budget::charge(state.memory.size() + state.registers.size());
      all.insert(state);
    }
  }

  std::vector<Difference> found;
  for (const model::FinalState& state : all) {
    Difference difference;
    for (std::size_t i = 0; i < kEngines.size(); ++i) {
      auto& side = reached[i].contains(state) ? difference.reached_by : difference.missed_by;
      side.push_back(engine_name(kEngines[i]));
    }
    if (difference.missed_by.empty()) continue;
    difference.state = whole_state_text(test, state);
    found.push_back(std::move(difference));
  }
  return found;
}

std::vector<Difference> cross_check(const Test& test, base::Budget& budget) {
  std::array<std::set<model::FinalState>, kEngines.size()> reached;
  for (std::size_t i = 0; i < kEngines.size(); ++i) {
    reached[i] = final_states(test.script, kEngines[i], budget);
  }
  return differences(test, reached);
}

std::string cross_check_text(const Test& test, const std::vector<Difference>& found) {
  std::string text =
      fmt::format("Cross-check {} {}\n", test.name, found.empty() ? "Agree" : "Differ");
  for (const Difference& difference : found) {
    text += fmt::format("{} reached by {}, not by {}\n", difference.state,
                        fmt::join(difference.reached_by, " and "),
                        fmt::join(difference.missed_by, " or "));
  }
  return text;
}

}  // namespace farside::litmus
