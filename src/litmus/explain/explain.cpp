#include "litmus/explain/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "explore/script_program.hpp"
#include "litmus/explain/wording.hpp"
#include "model/sequential.hpp"
#include "report/cycles.hpp"
#include "report/picture.hpp"

namespace farside::litmus {
namespace {

constexpr std::uint64_t kMaxCompared = 1000;  ///< Those shown are the best of this many.
constexpr std::size_t kMaxShown = 3;
constexpr std::size_t kMaxCasesShown = 8;

/// Prefers an execution that needs no reordering, and then a short one.
std::optional<Execution> simplest_witness(const Test& test, base::Budget& budget) {
  std::optional<Execution> best;
  std::pair<bool, std::size_t> best_cost;
  std::uint64_t compared = 0;
  explore::for_each_execution(test.script, budget, [&](const auto& graph, model::FinalState state) {
    if (!test.is_sought(state)) return true;
    const std::pair cost(!model::is_sequential(graph), graph.events().size());
    if (!best || cost < best_cost) {
      best = {graph, std::move(state)};
      best_cost = cost;
    }
    return ++compared < kMaxCompared;
  });
  return best;
}

Explanation explain_allowed(const Test& test, const Execution& witness) {
  const report::Naming naming = naming_of(test, witness.graph);
  const std::string state = state_text(test, witness.state);
  Explanation answer{.reachable = true, .steps = steps_of(naming)};
  answer.text = fmt::format("Allowed: {} can end with {}, like this:\n{}", test.name, state,
                            steps_text(answer.steps));
  report::Caption caption{test.name + ": allowed", {"This execution ends with " + state + "."}};
  for (const std::string& sentence :
       reorderings_of(naming, model::sequential_cycle(witness.graph))) {
    answer.text += sentence + "\n";
    caption.lines.push_back(sentence);
  }
  answer.dot = report::draw(naming, std::move(caption));
  return answer;
}

/// A candidate execution, and the cycles that forbid it.
struct Refuted {
  Execution candidate;
  std::vector<model::Cycle> cycles;  ///< After `report::fold`, with the broadest first.
  std::size_t breadth = 0;           ///< `breadth_of` the first cycle.
};

/// The number of locations and threads that a cycle passes. A narrow cycle, such as that of a
/// thread that misses its own store, is seldom what the test is about.
std::size_t breadth_of(const model::Graph& graph, const model::Cycle& cycle) {
  std::set<model::Location> locations;
  std::set<model::ThreadId> threads;
  for (const model::Edge& edge : cycle) {
    const model::Event& event = graph.event(model::event_at(edge.from));
    if (event.is_shared()) locations.insert(event.location);
    threads.insert(event.thread);
  }
  return locations.size() + threads.size();
}

Refuted refute(const Execution& candidate) {
  const model::Graph& graph = candidate.graph;
  std::vector<model::Cycle> cycles = model::Consistency().refute(graph);
  if (cycles.empty()) throw Error("the search missed an execution that the model allows");
  for (model::Cycle& cycle : cycles) cycle = report::fold(graph, std::move(cycle));
  std::ranges::stable_sort(cycles, std::greater(),
                           [&](const model::Cycle& cycle) { return breadth_of(graph, cycle); });
  const std::size_t breadth = breadth_of(graph, cycles.front());
  return {candidate, std::move(cycles), breadth};
}

void add_cycles(Explanation& answer, const Test& test, const Refuted& refuted) {
  const report::Naming naming = naming_of(test, refuted.candidate.graph);
  const std::size_t cases = refuted.cycles.size();
  if (cases > 1) {
    answer.text +=
        fmt::format("  The NIC has a choice of order, and each of the {} cases fails.\n", cases);
  }
  for (std::size_t index = 0; index < std::min(cases, kMaxCasesShown); ++index) {
    if (cases > 1) answer.text += fmt::format("  Case {}:\n", index + 1);
    answer.text += cycle_text(answer.cycles.emplace_back(
        reasons_of(naming, refuted.cycles[index], report::model_reason)));
  }
  if (cases > kMaxCasesShown) answer.text += "  The other cases are left out.\n";
}

std::string draw_refuted(const Test& test, const Refuted& refuted) {
  report::Caption caption{
      test.name + ": forbidden",
      {"This candidate would end with " + state_text(test, refuted.candidate.state) + ".",
       "It cannot happen: each event on the red cycle must come before the next."}};
  if (refuted.cycles.size() > 1) {
    caption.lines.push_back(fmt::format(
        "That is one of {} cases of the NIC's order; each has a cycle.", refuted.cycles.size()));
  }
  return report::draw(naming_of(test, refuted.candidate.graph), caption, refuted.cycles.front());
}

Explanation explain_forbidden(const Test& test, base::Budget& budget) {
  Explanation answer;
  std::vector<Refuted> shown;
  const bool is_all = for_each_candidate(test, budget, [&](const Execution& candidate) {
    shown.push_back(refute(candidate));
    std::ranges::stable_sort(shown, std::greater(), &Refuted::breadth);
    if (shown.size() > kMaxShown) shown.pop_back();
    return ++answer.candidates < kMaxCompared;
  });
  answer.counted_all = is_all;
  answer.text = fmt::format("Forbidden: no execution of {} {} the condition.\n", test.name,
                            test.quantifier == Quantifier::kForall ? "breaks" : "meets");
  if (shown.empty()) {
    const std::string why =
        is_all ? "No execution even produces those values, in whatever order its events happen."
               : "The test is too big to find a candidate whose cycle could be shown.";
    answer.text += why + "\n";
    answer.dot = report::draw(naming_of(test, {}), {test.name + ": forbidden", {why}});
    return answer;
  }
  const bool is_alone = is_all && answer.candidates == 1;
  if (!is_alone) {
    answer.text += fmt::format(
        "{}{} candidates would, and each has a cycle. Here are {}.\n", is_all ? "" : "At least ",
        answer.candidates, answer.candidates > shown.size() ? std::to_string(shown.size()) : "all");
  }
  for (std::size_t index = 0; index < shown.size(); ++index) {
    answer.text +=
        fmt::format("{} end with {}, each of these would have to come before the next:\n",
                    is_alone ? "To" : fmt::format("Candidate {}. To", index + 1),
                    state_text(test, shown[index].candidate.state));
    add_cycles(answer, test, shown[index]);
  }
  answer.dot = draw_refuted(test, shown.front());
  return answer;
}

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

Explanation explain(const Test& test, base::Budget& budget) {
  const std::optional<Execution> witness = simplest_witness(test, budget);
  return witness ? explain_allowed(test, *witness) : explain_forbidden(test, budget);
}

Robustness check_robustness(const Test& test, base::Budget& budget) {
  Robustness answer;
  std::optional<Execution> shortest;
  explore::for_each_execution(test.script, budget, [&](const auto& graph, model::FinalState state) {
    ++answer.executions;
    if (model::is_sequential(graph)) return true;
    ++answer.weak_executions;
    if (!shortest || graph.events().size() < shortest->graph.events().size()) {
      shortest = {graph, std::move(state)};
    }
    return true;
  });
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
