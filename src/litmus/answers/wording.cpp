#include "litmus/answers/wording.hpp"

#include <fmt/core.h>

#include "litmus/print.hpp"
#include "report/cycles.hpp"

namespace farside::litmus {

std::string TestNaming::thread(model::ThreadId thread) const { return fmt::format("P{}", thread); }

Rank TestNaming::node(model::ThreadId thread) const { return test_.script.threads[thread].node; }

std::string TestNaming::location(model::Location location) const {
  return test_.location_names[location];
}

std::string TestNaming::instruction(const model::Operation& operation) const {
  const std::vector<model::Statement>& all = test_.script.threads[operation.thread].statements;
  return operation.tag < all.size() ? statement_text(test_, operation.thread, all[operation.tag])
                                    : "end";
}

std::string state_text(const Test& test, const model::FinalState& state) {
  std::string text;
  for (const Item& item : test.shown) {
    if (!text.empty()) text += ", ";
    text += item.thread == model::kNone
                ? test.location_names[item.index]
                : fmt::format("{}:{}", item.thread, test.register_names[item.thread][item.index]);
    text += " = " + report::number(item.value_in(state));
  }
  return text.empty() ? "nothing to show" : text;
}

std::vector<model::Point> order_of(const model::Graph& graph) {
  model::Consistency consistency;
  if (!consistency.holds(graph)) throw Error("the search gave an execution that the model forbids");
  return {consistency.order().begin(), consistency.order().end()};
}

Reasons reasons_of(const model::Graph& graph, const model::Cycle& cycle, const TestNaming& naming,
                   WhyEdge why) {
  const auto describe = [&](model::Point point) {
    const model::EventId id = model::event_at(point);
    return fmt::format("{} `{}`: {}", naming.thread(graph.event(id).thread),
                       naming.instruction(graph.operation_of(id)), naming.event(graph, id));
  };
  Reasons reasons;
  for (const model::Edge& edge : cycle) {
    reasons.push_back({describe(edge.from), describe(edge.to),
                       std::string(report::edge_label(edge.rule)), std::string(why(graph, edge))});
  }
  return reasons;
}

std::string steps_text(const std::vector<std::string>& steps) {
  std::string text;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    text += fmt::format("{:4}. {}\n", index + 1, steps[index]);
  }
  return text;
}

std::string cycle_text(const Reasons& cycle) {
  std::string text;
  for (const Reason& reason : cycle) {
    text += fmt::format("    {}\n      | {}: {}\n", reason.from, reason.edge, reason.why);
  }
  return text + fmt::format("    back to {}\n", cycle.back().to);
}

}  // namespace farside::litmus
