#include "explore/choices.hpp"

#include <utility>

namespace farside::explore {
namespace {

using model::Kind;
using model::kInitial;
using model::kNone;

/// The read that an atomic's write is paired with.
const Event& own_read(const Graph& graph, EventId write) {
  return graph.event(write - graph.operation_of(write).reads);
}

/// Nothing can come between a CPU atomic's write and the one that it read.
bool is_taken(const Graph& graph, model::Location location, EventId write) {
  const EventId next = graph.write_after(location, write);
  return next != kNone && graph.event(next).kind == Kind::kUpdateWrite;
}

}  // namespace

void Choices::list(const Graph& graph, EventId id, std::vector<EventId>& choices) {
  const Event& event = graph.event(id);
  if (event.kind == Kind::kChoice) {
    for (EventId value = 0; value < graph.operation_of(id).argument; ++value)
      choices.push_back(value);
    return;
  }
  if (event.location == kNone || !graph.will_write(id)) return choices.push_back(kInitial);
  if (event.kind == Kind::kUpdateWrite && !waived_) {
    const EventId source = own_read(graph, id).source;
    if (!is_taken(graph, event.location, source)) choices.push_back(source);
    return;
  }

  // Go back through the writes, as far as the last that is known to come before the event.
  const bool writes = is_write(event.kind);
  bool have_ancestors = false;
  for (EventId write = graph.last_write(event.location);; write = graph.event(write).source) {
    if (!writes || waived_ || !is_taken(graph, event.location, write)) choices.push_back(write);
    if (write == kInitial) return;
    if (waived_) continue;
    if (share_store_buffer(event, graph.event(write))) return;
    if (!std::exchange(have_ancestors, true)) ancestors_.start(graph, event.effect());
    if (ancestors_.include(graph, graph.event(write).effect())) return;
  }
}

bool Choices::place(Graph& graph, EventId id, EventId choice) {
  graph.place(id, choice);
  return !needs_check(graph, id) || consistency_.holds(graph);
}

/// `list` is exact for rules 1 to 6 and a whole word. And an event that nothing comes after can be
/// last in the flush and atomic orders.
bool Choices::needs_check(const Graph& graph, EventId id) const {
  const Event& event = graph.event(id);
  if (!event.is_shared()) return false;
  if (waived_ || event.lead != id || event.parts > 1) return true;
  if (!graph.may_have_open_orders()) return false;
  if (is_read(event.kind)) return event.source != graph.last_write(event.location);
  if (event.next != kNone) return true;
  return event.kind == Kind::kNicAtomicWrite && event.source != own_read(graph, id).source;
}

}  // namespace farside::explore
