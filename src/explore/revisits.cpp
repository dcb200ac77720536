#include "explore/revisits.hpp"

#include <algorithm>
#include <utility>

#include "base/budget.hpp"

namespace farside::explore {
namespace {

bool overlap(std::span<const Event> a, std::span<const Event> b) {
  return std::ranges::any_of(a, [&](const Event& part) {
    return part.location != kNone &&
           std::ranges::find(b, part.location, &Event::location) != b.end();
  });
}

/// A quick test that is false only if no read of the write's location can be revisited: each is
/// among the write's causes, or has passed over a write that is.
bool may_have_other_readers(const Graph& graph, const Event& write) {
  for (EventId source = graph.last_write(write.location);; source = graph.event(source).source) {
    const EventId first = graph.first_reader(write.location, source);
    for (EventId id = first; id != kNone; id = graph.event(id).next) {
      const Event& read = graph.event(id);
      if (read.thread != write.thread || read.kind > Kind::kUpdateRead) return true;
      if (read.operation > write.operation) return true;
    }
    if (source == kInitial || first != kNone) return false;
  }
}

bool covers(std::span<const Event> a, std::span<const Event> b) {
  return std::ranges::all_of(b, [&](const Event& part) { return overlap({&part, 1}, a); });
}

}  // namespace

void Revisits::list(const Graph& graph, EventId write, std::vector<EventId>& reads) {
  const std::span<const Event> written = graph.parts_of(write);
  if (!graph.will_write(write) || std::ranges::none_of(written, [&](const Event& part) {
        return part.location != kNone && may_have_other_readers(graph, part);
      })) {
    return;
  }
  const auto reads_written = [&](EventId id) {
    const Event& event = graph.event(id);
    return is_read(event.kind) && event.lead == id && overlap(graph.parts_of(id), written);
  };

  causes(graph, write);
  const std::span<const EventId> placed = graph.placement_order();
  for (std::size_t placed_at = placed.size(); placed_at-- > 0;) {
    const EventId id = placed[placed_at];
    const Event& event = graph.event(id);
    if (causes_.contains(event.lead)) continue;
    if (!was_placed_latest(graph, id)) break;
    if (event.parts == 1 && reads_written(id)) reads.push_back(id);
  }
  if (!graph.may_have_parts()) return;
  for (const EventId id : placed) {
    if (graph.event(id).parts == 1 || !reads_written(id)) continue;
    reads.insert(reads.end(), extra_sources(graph, write, id).size(), id);
  }
}

const std::vector<Revisits::ExtraSources>& Revisits::extra_sources(const Graph& graph,
                                                                   EventId write, EventId read) {
  ways_.clear();
  if (causes(graph, write).contains(read)) return ways_;
  const std::span<const Event> parts = graph.parts_of(read);
  const bool is_covered = covers(graph.parts_of(write), parts);
  ways_.push_back(kNoExtraSources);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (!parts[part].is_shared()) continue;
    const std::size_t without = ways_.size();
    for (EventId id = graph.last_write(parts[part].location); id != kInitial;
         id = graph.event(id).source) {
      const Event& other = graph.event(id);
      if (other.placed_at < parts[part].placed_at || causes_.contains(other.lead)) continue;
      if (is_covered && covers(graph.parts_of(other.lead), parts)) continue;  // it would be torn
      for (std::size_t way = 0; way < without; ++way) {
        base::Budget::charge(parts.size());
        ways_.push_back(ways_[way]);
        ways_.back()[part] = id;
      }
    }
  }
  std::erase_if(ways_,
                [&](const ExtraSources& way) { return !may_revisit(graph, write, read, way); });
  return ways_;
}

bool Revisits::may_revisit(const Graph& graph, EventId write, EventId read,
                           const ExtraSources& extra_sources) {
  base::Budget::charge(graph.events().size());
  if (causes(graph, write, extra_sources).contains(read)) return false;
  const auto may_go = [&](EventId id) {
    return causes_.contains(graph.event(id).lead) || was_placed_latest(graph, id);
  };
  return std::ranges::all_of(graph.placement_order().subspan(graph.event(read).placed_at),
                             may_go) &&
         comes_last(graph, write, read, extra_sources);
}

/// Writes that do not depend on each other could revisit an access's parts in any order. Only one
/// order is allowed: by thread, and then by program order.
bool Revisits::comes_last(const Graph& graph, EventId write, EventId read,
                          const ExtraSources& extra_sources) {
  const auto order = [&](EventId id) { return std::pair(graph.event(id).thread, id); };
  return std::ranges::all_of(graph.parts_of(read), [&](const Event& part) {
    if (part.source == kInitial || graph.event(part.source).placed_at < part.placed_at) return true;
    const EventId earlier = graph.event(part.source).lead;
    ExtraSources others = extra_sources;
    std::ranges::replace_if(
        others, [&](EventId id) { return id != kNone && graph.event(id).lead == earlier; }, kNone);
    return order(earlier) < order(write) || causes(graph, write, others).contains(earlier);
  });
}

const model::IdSet& Revisits::causes(const Graph& graph, EventId write,
                                     const ExtraSources& extra_sources) {
  causes_.clear(graph.events().size());
  add_causes(graph, write);
  for (const EventId extra_source : extra_sources) {
    if (extra_source != kNone) add_causes(graph, extra_source);
  }
  return causes_;
}

[[gnu::flatten]] void Revisits::add_causes(const Graph& graph, EventId id) {
  if (stack_.size() < graph.events().size()) stack_.resize(2 * graph.events().size());
  EventId* top = stack_.data();
  const auto reach = [&](EventId cause) {
    const EventId lead = graph.event(cause).lead;
    if (causes_.insert(lead)) *top++ = lead;
  };
  for (reach(id); top != stack_.data();) {
    for (const Event& event : graph.parts_of(*--top)) {
      for (const model::Dependency& dependency : graph.dependencies(event)) {
        for (EventId from = dependency.first; from != dependency.first + dependency.count; ++from)
          reach(from);
      }
      if (is_read(event.kind) && event.source != kInitial) reach(event.source);
    }
  }
}

/// Considers only the events placed before `id`, and the causes of the revisiting write.
bool Revisits::was_placed_latest(const Graph& graph, EventId id) const {
  const Event& event = graph.event(id);
  if (event.kind == Kind::kChoice) return event.value == 0;
  if (!event.is_shared()) return true;
  const auto came_before = [&](EventId other) {
    return graph.event(other).placed_at < event.placed_at ||
           causes_.contains(graph.event(other).lead);
  };

  EventId write = id;
  if (is_read(event.kind)) {
    write = event.source;
    if (write != kInitial && !came_before(write)) return false;
  } else {
    for (EventId read = event.first_reader; read != kNone; read = graph.event(read).next) {
      if (graph.event(read).placed_at < event.placed_at)
        return false;  // it has revisited that read
    }
  }
  for (EventId later = graph.write_after(event.location, write); later != kNone;
       later = graph.event(later).next) {
    if (came_before(later)) return false;
  }
  return true;
}

}  // namespace farside::explore
