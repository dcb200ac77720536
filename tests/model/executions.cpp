#include "executions.hpp"

#include <algorithm>

namespace farside::test {

Execution execution_of(const model::Graph& graph) {
  const auto name = [&](model::EventId id) {
    if (id == model::kInitial) return model::kInitial;
    const model::Event& event = graph.event(id);
    const std::vector<model::OperationId>& ids = graph.threads()[event.thread].operations;
    return name_of(event.thread, std::ranges::find(ids, event.operation) - ids.begin(),
                   id - graph.operation_of(id).first);
  };
  Execution execution;
  for (model::EventId id = 0; id < graph.events().size(); ++id) {
    const model::Event& event = graph.event(id);
    if (event.is_shared()) execution[name(id)] = name(event.source);
    if (event.kind == model::Kind::kChoice) execution[name(id)] = static_cast<Name>(event.value);
  }
  return execution;
}

Executions executions_of(explore::Search& search) {
  Executions found;
  while (const std::optional<explore::Ending> ending = search.next()) {
    if (ending == explore::Ending::kComplete) found.complete.insert(execution_of(search.graph()));
    if (ending == explore::Ending::kDeadlock) found.deadlocked.insert(execution_of(search.graph()));
  }
  return found;
}

Executions executions_of(explore::Program& program, model::DisabledRules disabled) {
  explore::Search search(program, disabled);
  return executions_of(search);
}

}  // namespace farside::test
