#include "check/native/explain.hpp"

#include <fmt/core.h>

#include "check/native/judge.hpp"
#include "check/native/replay.hpp"
#include "report/explain.hpp"

namespace farside::checker {
namespace {

Line line_of(Where where) { return {place_text(where), is_in_library(where)}; }

Trace::Location location_of(const Memory& memory, model::Location location) {
  const detail::Address address = memory.address_of(location);
  const std::string text = memory.describe(address);
  return {text.substr(0, text.rfind(" on rank ")),
          memory.is_fact(address) ? std::nullopt
                                  : std::optional(static_cast<Rank>(address / Memory::on(1))),
          static_cast<std::uint8_t>(address % sizeof(Word))};
}

Trace trace_of(const Graph& graph, const NativeProgram& program, const Journal& journal) {
  Trace trace;
  trace.shows_internals = !program.stage().abstraction.real_object.empty();
  for (const Journal::Visit& call : journal.visits) {
    trace.calls.push_back(
        {call.object, call.kind, call.method, call.arguments, call.result, line_of(call.where)});
  }
  for (const model::Event& event : graph.events()) {
    if (event.location == model::kNone) continue;
    if (event.location >= trace.locations.size()) trace.locations.resize(event.location + 1);
    trace.locations[event.location] = location_of(program.stage().memory, event.location);
  }
  trace.threads.resize(graph.threads().size());
  trace.operations.resize(graph.operations().size());
  for (model::ThreadId thread = 0; thread < graph.threads().size(); ++thread) {
    if (!graph.threads()[thread].exists) continue;
    trace.threads[thread] = {program.title_of(thread), program.rank_of(thread)};
    std::size_t place = 0;
    for (const model::OperationId id : graph.threads()[thread].operations) {
      const Journal::Entry& entry = journal.entries.at(thread).at(place++);
      Trace::Operation& operation = trace.operations[id];
      operation = {std::string(entry.function), line_of(entry.where), entry.visit, entry.specified,
                   entry.in_await};
      // A deadlock in building is all in the message: the accesses are only the checker's own.
      if (program.setting().building_waits) {
        operation = {operation.function, {operation.line.text, true}};
      }
    }
  }
  return trace;
}

/// False if the replay does not end in such a violation.
bool explain_again(const Task& task, Violation& violation) {
  Journal journal;
  const Replay replay(violation.replay);
  NativeProgram program(task.options, task.body, replay.setting());
  program.stage().journal = &journal;
  Graph graph;
  CheckReport again;
  try {
    const Ending ending = replay.run(program, graph);
    Judge(task, program, again).weigh(ending, graph);
  } catch (const Error&) {
    return false;
  } catch (const Recut&) {
    return false;
  }
  if (!again.violation || again.violation->kind != violation.kind) return false;
  explain(graph, program, journal, violation);
  return true;
}

}  // namespace

void explain(const Task& task, Violation& violation) {
  if (violation.replay.empty() || !violation.steps.empty()) return;
  if (explain_again(task, violation)) return;
  violation = {
      .kind = Violation::Kind::kNondeterminism,
      .message = fmt::format(
          "the program behaves differently on replay: an execution failed ({}), and went otherwise "
          "when run again with the same values; it must not depend on globals, statics or captures "
          "that it changes, nor on clocks, random seeds or addresses",
          violation.message)};
}

void explain(const model::Graph& graph, const NativeProgram& program, const Journal& journal,
             Violation& violation) {
  report::explain(graph, trace_of(graph, program, journal), violation);
}

}  // namespace farside::checker
