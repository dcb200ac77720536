#include "check/choices.hpp"

#include <algorithm>
#include <utility>

namespace farside::check {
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

std::span<const Event> access_of(const Graph& graph, EventId lead) {
  return graph.events().subspan(lead, graph.event(lead).parts);
}

bool overlap(std::span<const Event> a, std::span<const Event> b) {
  return std::ranges::any_of(a, [&](const Event& part) {
    return part.location != kNone &&
           std::ranges::find(b, part.location, &Event::location) != b.end();
  });
}

/// False if every reader of the write's location is sure to be among its causes.
bool may_have_other_readers(const Graph& graph, const Event& write) {
  for (EventId source = graph.last_write(write.location);; source = graph.event(source).source) {
    for (EventId id = graph.first_reader(write.location, source); id != kNone;
         id = graph.event(id).next) {
      const Event& read = graph.event(id);
      if (read.thread != write.thread || read.kind > Kind::kUpdateRead) return true;
      if (read.operation > write.operation) return true;
    }
    if (source == kInitial) return false;
  }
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
    if (!std::exchange(have_ancestors, true)) {
      mark_ancestors(graph, event.effect(), ancestors_, stack_);
    }
    if (ancestors_.contains(graph.event(write).effect())) return;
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

void Revisits::list(const Graph& graph, EventId write, std::vector<EventId>& reads) {
  const std::span<const Event> written = access_of(graph, write);
  if (!graph.will_write(write) || std::ranges::none_of(written, [&](const Event& part) {
        return part.location != kNone && may_have_other_readers(graph, part);
      })) {
    return;
  }
  causes(graph, write);
  const std::span<const EventId> placed = graph.by_stamp();
  for (auto id = placed.rbegin(); id != placed.rend(); ++id) {
    const Event& event = graph.event(*id);
    if (causes_.contains(event.lead)) continue;
    if (!was_placed_latest(graph, *id)) return;
    if (is_read(event.kind) && event.lead == *id && overlap(access_of(graph, *id), written)) {
      reads.push_back(*id);
    }
  }
}

const model::Marks& Revisits::causes(const Graph& graph, EventId write) {
  causes_.clear(graph.events().size());
  const auto reach = [&](EventId id) {
    const EventId lead = graph.event(id).lead;
    if (causes_.insert(lead)) stack_.push_back(lead);
  };
  for (reach(write); !stack_.empty();) {
    const EventId lead = stack_.back();
    stack_.pop_back();
    for (const Event& event : access_of(graph, lead)) {
      for (const model::Link& link : graph.links(event)) {
        for (EventId id = link.first; id < link.first + link.count; ++id) reach(id);
      }
      if (is_read(event.kind) && event.source != kInitial) reach(event.source);
    }
  }
  return causes_;
}

/// Judged among the events placed before it and the revisiting write's causes.
bool Revisits::was_placed_latest(const Graph& graph, EventId id) const {
  const Event& event = graph.event(id);
  if (event.kind == Kind::kChoice) return event.value == 0;
  if (!event.is_shared()) return true;
  const auto came_before = [&](EventId other) {
    return graph.event(other).stamp < event.stamp || causes_.contains(graph.event(other).lead);
  };

  EventId write = id;
  if (is_read(event.kind)) {
    write = event.source;
    if (write != kInitial && !came_before(write)) return false;
  } else {
    for (EventId read = event.first_reader; read != kNone; read = graph.event(read).next) {
      if (graph.event(read).stamp < event.stamp) return false;  // it has revisited that read
    }
  }
  for (EventId later = graph.write_after(event.location, write); later != kNone;
       later = graph.event(later).next) {
    if (came_before(later)) return false;
  }
  return true;
}

}  // namespace farside::check
