#include "litmus/explain/wording.hpp"

#include <fmt/core.h>

#include "litmus/print.hpp"
#include "report/cycles.hpp"
#include "report/trace_to_text.hpp"

namespace farside::litmus {
namespace {

using model::Op;
using model::Statement;

/// The function of the C++ API that a statement's operation corresponds to.
std::string_view function_of(const model::Operation& operation, Statement::Kind statement) {
  if (statement == Statement::Kind::kGlobalFence) return "global_fence";
  if (statement == Statement::Kind::kAwaitRemote) return "read";
  switch (operation.op) {
    case Op::kLoad:
      return "load";
    case Op::kStore:
      return "store";
    case Op::kUpdate:
    case Op::kAtomic:
      if (operation.update.kind == model::Update::Kind::kAdd) return "fetch_add";
      return statement == Statement::Kind::kExchange ? "exchange" : "compare_swap";
    case Op::kFence:
      return "memory_fence";
    case Op::kPut:
      return "put";
    case Op::kGet:
      return "get";
    case Op::kRemoteFence:
      return "remote_fence";
    default:
      return statement == Statement::Kind::kPoll ? "poll" : "wait";
  }
}

report::Trace::Operation trace_of(const Test& test, const model::Operation& operation) {
  const std::vector<Statement>& all = test.script.threads[operation.thread].statements;
  if (operation.tag >= all.size()) return {.function = "end", .line = {"end"}};
  const Statement& statement = all[operation.tag];
  return {.function = std::string(function_of(operation, statement.kind)),
          .line = {statement_text(test, operation.thread, statement)},
          .in_await = operation.attempt != model::Attempt::kOutside};
}

}  // namespace

report::Naming naming_of(const Test& test, const model::Graph& graph) {
  report::Trace trace;
  for (const model::Script::Thread& thread : test.script.threads) {
    trace.threads.push_back({fmt::format("P{}", trace.threads.size()), thread.node});
  }
  for (const model::Script::Variable& variable : test.script.variables) {
    trace.locations.push_back({test.location_names[trace.locations.size()], variable.home});
  }
  for (const model::Operation& operation : graph.operations()) {
    trace.operations.push_back(trace_of(test, operation));
  }
  return {graph, std::move(trace), report::Source::kLitmus};
}

std::string state_text(const Test& test, const model::FinalState& state) {
  std::string text;
  for (const Item& item : test.shown) {
    if (!text.empty()) text += ", ";
    text += test.name_of(item) + " = " + report::number(item.value_in(state));
  }
  return text.empty() ? "nothing to show" : text;
}

std::vector<std::string> steps_of(const report::Naming& naming) {
  const model::Graph& graph = naming.graph();
  return texts_of(write_steps(naming, report::Timeline(graph), report::select_all(graph)));
}

std::vector<std::string> reorderings_of(const report::Naming& naming, const model::Cycle& cycle) {
  std::vector<std::string> sentences;
  for (const report::Reordering& reordering :
       find_reorderings(naming.graph(), report::Timeline(naming.graph()), cycle)) {
    sentences.push_back(describe(naming, reordering) + ".");
  }
  return sentences;
}

Reasons reasons_of(const report::Naming& naming, const model::Cycle& cycle, WhyEdge why) {
  const model::Graph& graph = naming.graph();
  const auto describe = [&](model::Point point) {
    const model::EventId id = model::event_at(point);
    return fmt::format("{} {}: {}", naming.thread(graph.event(id).thread),
                       naming.line(graph.event(id).operation), naming.event(id));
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
