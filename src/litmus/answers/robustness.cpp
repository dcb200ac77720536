#include <fmt/core.h>

#include <optional>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/answers/answers.hpp"
#include "litmus/answers/wording.hpp"
#include "model/sequential.hpp"
#include "report/cycles.hpp"
#include "report/picture.hpp"

namespace farside::litmus {
namespace {

void describe_weak(Robustness& answer, const Test& test, const Execution& weak) {
  const report::Naming naming = naming_of(test, weak.graph);
  const std::string state = state_text(test, weak.state);
  model::Cycle cycle = model::sequential_cycle(weak.graph);
  report::start_at_top(weak.graph, cycle);

  answer.steps = steps_of(naming);
  answer.cycle = reasons_of(naming, cycle, report::sequential_reason);
  answer.reordered = reorderings_of(naming, cycle);
  answer.text = fmt::format(
      "Not robust: {} has no sequentially consistent explanation for {} of its {} executions.\n"
      "This one ends with {}:\n{}"
      "Under sequential consistency, each of these would have to come before the next:\n{}",
      test.name, answer.weak_executions, answer.executions, state, steps_text(answer.steps),
      cycle_text(answer.cycle));
  for (const std::string& sentence : answer.reordered) answer.text += sentence + "\n";
  answer.dot = report::draw(naming,
                            {test.name + ": not robust",
                             {"This execution is allowed, and ends with " + state + ".",
                              "The red cycle shows that it is not sequentially consistent."}},
                            cycle);
}

}  // namespace

Robustness check_robustness(const Test& test, base::Budget& budget) {
  explore::ScriptProgram program(test.script);
  explore::Search search(program);
  Robustness answer;
  std::optional<Execution> shortest;
  while (const std::optional<explore::Ending> ending = search.next()) {
    budget.spend();
    if (ending != explore::Ending::kComplete) continue;
    ++answer.executions;
    const model::Graph& graph = search.graph();
    if (model::is_sequential(graph)) continue;
    ++answer.weak_executions;
    if (!shortest || graph.events().size() < shortest->graph.events().size()) {
      shortest = {graph, program.final_state(graph)};
    }
  }
  answer.robust = !shortest;
  if (shortest) {
    describe_weak(answer, test, *shortest);
  } else {
    answer.text =
        fmt::format("Robust: every execution of {} is sequentially consistent ({} in all).\n",
                    test.name, answer.executions);
  }
  return answer;
}

}  // namespace farside::litmus
