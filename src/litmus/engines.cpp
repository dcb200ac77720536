#include "litmus/engines.hpp"

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "model/machines/machines.hpp"

namespace farside::litmus {
namespace {

/// Calls `visit` with the final state of each execution.
template <class Visitor>
void search(const model::Script& script, base::Budget& budget, Visitor visit) {
  const base::Budget::Scope scope(budget);
  explore::ScriptProgram program(script);
  explore::Search executions(program);
  while (const std::optional<explore::Ending> ending = executions.next()) {
    if (*ending == explore::Ending::kComplete) visit(program.final_state(executions.graph()));
    budget.spend();
  }
}

}  // namespace

std::string_view engine_name(Engine engine) {
  if (engine == Engine::kGraph) return "graph";
  return engine == Engine::kSimple ? "simple" : "concrete";
}

Result run_engine(const Test& test, Engine engine, base::Budget& budget) {
  Result result;
  if (engine == Engine::kGraph) {
    search(test.script, budget,
           [&](const model::FinalState& state) { result.add_execution(test, state); });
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
  search(script, budget, [&](model::FinalState state) { states.insert(std::move(state)); });
  return states;
}

}  // namespace farside::litmus
