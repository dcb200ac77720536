#include "explore/placements.hpp"

#include <utility>

#include "model/edges.hpp"

namespace farside::explore {
namespace {

/// The read that an atomic's write is paired with.
const Event& read_of_atomic(const Graph& graph, EventId write) {
  return graph.event(write - graph.operation_of(write).reads);
}

/// Nothing can come between a CPU atomic's write and the one that it read.
bool is_followed_by_cpu_atomic(const Graph& graph, model::Location location, EventId write) {
  const EventId next = graph.write_after(location, write);
  return next != kNone && graph.event(next).kind == Kind::kUpdateWrite;
}

}  // namespace

void Ancestors::start(const Graph& graph, Point point) {
  const std::size_t points = 2 * graph.events().size();
  if (queue_.size() < points) queue_.resize(2 * points);
  found_.clear(points);
  found_.insert(point);
  queue_[0] = point;
  followed_ = 0;
  size_ = 1;
}

[[gnu::flatten]] bool Ancestors::include(const Graph& graph, Point point) {
  Point* next = queue_.data() + followed_;
  Point* end = queue_.data() + size_;
  while (next != end && !found_.contains(point)) {
    for_each_edge_into(graph, *next++, [&](Point from, model::Rule) {
      if (found_.insert(from)) *end++ = from;
    });
  }
  followed_ = static_cast<std::size_t>(next - queue_.data());
  size_ = static_cast<std::size_t>(end - queue_.data());
  return found_.contains(point);
}

void Placements::list(const Graph& graph, EventId id, std::vector<EventId>& choices) {
  const Event& event = graph.event(id);
  if (event.kind == Kind::kChoice) {
    for (EventId value = 0; value < graph.operation_of(id).argument; ++value)
      choices.push_back(value);
    return;
  }
  if (event.location == kNone || !graph.will_write(id)) return choices.push_back(kInitial);
  if (event.kind == Kind::kUpdateWrite && !has_disabled_rules_) {
    const EventId source = read_of_atomic(graph, id).source;
    if (!is_followed_by_cpu_atomic(graph, event.location, source)) choices.push_back(source);
    return;
  }

  // Go back through the writes, as far as the last that is known to come before the event.
  const bool writes = is_write(event.kind);
  bool have_ancestors = false;
  for (EventId write = graph.last_write(event.location);; write = graph.event(write).source) {
    if (!writes || has_disabled_rules_ || !is_followed_by_cpu_atomic(graph, event.location, write))
      choices.push_back(write);
    if (write == kInitial) return;
    if (has_disabled_rules_) continue;
    if (share_store_buffer(event, graph.event(write))) return;
    if (!std::exchange(have_ancestors, true)) ancestors_.start(graph, event.effect());
    if (ancestors_.include(graph, graph.event(write).effect())) return;
  }
}

bool Placements::place(Graph& graph, EventId id, EventId choice) {
  graph.place(id, choice);
  return !needs_check(graph, id) || consistency_.holds(graph);
}

/// Whether a placement needs a full consistency check. `list` is exact for rules 1 to 6 on a whole
/// word, and an event that nothing comes after can always be last in the flush and atomic orders.
bool Placements::needs_check(const Graph& graph, EventId id) const {
  const Event& event = graph.event(id);
  if (!event.is_shared()) return false;
  if (has_disabled_rules_ || event.lead != id || event.parts > 1) return true;
  if (!graph.may_have_open_orders()) return false;
  if (is_read(event.kind)) return event.source != graph.last_write(event.location);
  if (event.next != kNone) return true;
  return event.kind == Kind::kNicAtomicWrite && event.source != read_of_atomic(graph, id).source;
}

}  // namespace farside::explore
