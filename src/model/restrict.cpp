// The graph that a revisit leaves.

#include <utility>

#include <algorithm>

#include "model/graph.hpp"

namespace farside::model {
namespace {

ThreadId first_threads_of(const Graph& graph) {
  ThreadId count = 0;
  for (const Graph::Thread& thread : graph.threads()) {
    if (thread.exists && thread.spawn == kNone) ++count;
  }
  return count;
}

}  // namespace

std::span<const EventId> Graph::restrict(const Graph& whole, EventId read, const Marks& kept) {
  const Event& revisited = whole.events_[read];
  const auto stays = [&](EventId id) {
    const Event& event = whole.events_[id];
    return event.placed && (event.stamp < revisited.stamp || kept.contains(event.lead));
  };

  // An operation stays if its thread is still sure to come to it. Its events need not.
  const auto is_reached = [&](const Operation& operation) {
    const EventId first = operation.first;
    if (!is_nic(operation.op)) return stays(first) || kept.contains(first) || first == read;
    const Thread& thread = whole.threads_[operation.thread];
    const std::uint32_t cpu = operation.frontier.cpu;
    if (cpu != kNone) return stays(whole.operations_[thread.operations[cpu]].end() - 1);
    return thread.spawn == kNone || stays(thread.spawn);
  };

  reset(first_threads_of(whole));
  may_have_parts_ = whole.may_have_parts_;
  cells_.resize(whole.cells_.size());
  renamed_.assign(whole.events_.size(), kNone);
  const auto first_gone = std::ranges::find_if_not(whole.operations_, is_reached);
  copy_prefix(whole, {whole.operations_.begin(), first_gone});
  for (const Operation& operation : std::span(first_gone, whole.operations_.end())) {
    if (is_reached(operation)) copy_operation(whole, operation);
  }

  for (const EventId old : whole.by_stamp_) {
    const Event& was = whole.events_[old];
    if (!stays(old) && was.lead != read) continue;
    const EventId id = renamed_[old];
    Event& event = events_[id];
    event.stamp = static_cast<std::uint32_t>(by_stamp_.size());
    by_stamp_.push_back(id);
    event.placed = was.lead != read;
    event.skipped = was.skipped;
    if (!event.placed || !event.is_shared()) continue;

    EventId source = was.source;
    while (source != kInitial && !stays(source)) source = whole.events_[source].source;
    event.source = source == kInitial ? kInitial : renamed_[source];
    if (is_read(event.kind)) {
      event.next = std::exchange(readers(event.location, event.source), id);
    } else {
      next_write(event.location, event.source) = id;
    }
  }
  for (Cell& cell : cells_) {
    for (EventId id = cell.first_write; id != kNone; id = events_[id].next) cell.last_write = id;
  }
  return renamed_;
}

/// As `copy_operation` for each, but nothing needs a new number.
[[gnu::flatten]] void Graph::copy_prefix(const Graph& whole,
                                         std::span<const Operation> operations) {
  if (operations.empty()) return;
  events_.assign(whole.events_.begin(), whole.events_.begin() + operations.back().end());
  links_.assign(whole.links_.begin(), whole.links_.begin() + events_.back().last_link);
  for (EventId id = 0; Event & event : events_) {
    renamed_[id] = id;
    ++id;
    event.stamp = event.next = event.first_reader = kNone;
    event.placed = event.skipped = false;
  }
  operations_.assign(operations.begin(), operations.end());
  for (OperationId id = 0; id < operations.size(); ++id) enter(id);
}

/// With its events unplaced.
void Graph::copy_operation(const Graph& whole, const Operation& operation) {
  const auto first = static_cast<EventId>(events_.size());
  const EventId shift = operation.first - first;
  for (EventId old = operation.first; old < operation.end(); ++old) {
    const Event& was = whole.events_[old];
    renamed_[old] = old - shift;
    Event& event = events_.emplace_back(was);
    event.operation = static_cast<OperationId>(operations_.size());
    event.issue -= 2 * shift;
    event.lead -= shift;
    event.stamp = event.next = event.first_reader = kNone;
    event.placed = event.skipped = false;
    event.first_link = static_cast<std::uint32_t>(links_.size());
    for (const Link& link : whole.links(was))
      links_.emplace_back(link).first = renamed_[link.first];
    event.last_link = static_cast<std::uint32_t>(links_.size());
  }
  Operation moved = operation;
  moved.first = first;
  append(moved);
}

}  // namespace farside::model
