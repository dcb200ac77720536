#include "explore/revisits.hpp"

#include <algorithm>
#include <utility>

#include "base/budget.hpp"

namespace farside::explore {
namespace {

using model::Event;
using model::EventId;
using model::Graph;
using model::Kind;
using model::kInitial;
using model::kNone;

std::span<const Event> access_of(const Graph& graph, EventId lead) {
  return graph.events().subspan(lead, graph.event(lead).parts);
}

bool overlap(std::span<const Event> a, std::span<const Event> b) {
  return std::ranges::any_of(a, [&](const Event& part) {
    return part.location != kNone &&
           std::ranges::find(b, part.location, &Event::location) != b.end();
  });
}

/// False if every reader of the write's location is sure to be among its causes, or to have passed
/// over a write that is. Neither sort can be revisited.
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
  const std::span<const Event> written = access_of(graph, write);
  if (!graph.will_write(write) || std::ranges::none_of(written, [&](const Event& part) {
        return part.location != kNone && may_have_other_readers(graph, part);
      })) {
    return;
  }
  const auto reads_written = [&](EventId id) {
    const Event& event = graph.event(id);
    return is_read(event.kind) && event.lead == id && overlap(access_of(graph, id), written);
  };

  causes(graph, write);
  const std::span<const EventId> placed = graph.by_stamp();
  for (std::size_t stamp = placed.size(); stamp-- > 0;) {
    const EventId id = placed[stamp];
    const Event& event = graph.event(id);
    if (causes_.contains(event.lead)) continue;
    if (!was_placed_latest(graph, id)) break;
    if (event.parts == 1 && reads_written(id)) reads.push_back(id);
  }
  if (!graph.may_have_parts()) return;
  for (const EventId id : placed) {
    if (graph.event(id).parts == 1 || !reads_written(id)) continue;
    reads.insert(reads.end(), companions(graph, write, id).size(), id);
  }
}

const std::vector<Revisits::Companions>& Revisits::companions(const Graph& graph, EventId write,
                                                              EventId read) {
  ways_.clear();
  if (causes(graph, write).contains(read)) return ways_;
  const std::span<const Event> parts = access_of(graph, read);
  const bool is_covered = covers(access_of(graph, write), parts);
  ways_.push_back(kAlone);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (!parts[part].is_shared()) continue;
    const std::size_t without = ways_.size();
    for (EventId id = graph.last_write(parts[part].location); id != kInitial;
         id = graph.event(id).source) {
      const Event& other = graph.event(id);
      if (other.stamp < parts[part].stamp || causes_.contains(other.lead)) continue;
      if (is_covered && covers(access_of(graph, other.lead), parts)) continue;  // it would be torn
      for (std::size_t way = 0; way < without; ++way) {
        base::Budget::charge(parts.size());
        ways_.push_back(ways_[way]);
        ways_.back()[part] = id;
      }
    }
  }
  std::erase_if(ways_,
                [&](const Companions& way) { return !may_revisit(graph, write, read, way); });
  return ways_;
}

bool Revisits::may_revisit(const Graph& graph, EventId write, EventId read,
                           const Companions& companions) {
  base::Budget::charge(graph.events().size());
  if (causes(graph, write, companions).contains(read)) return false;
  const auto may_go = [&](EventId id) {
    return causes_.contains(graph.event(id).lead) || was_placed_latest(graph, id);
  };
  return std::ranges::all_of(graph.by_stamp().subspan(graph.event(read).stamp), may_go) &&
         comes_last(graph, write, read, companions);
}

/// Writes that do not depend on each other could take over an access's parts in any order. Only one
/// order is allowed: by thread, and then by program order.
bool Revisits::comes_last(const Graph& graph, EventId write, EventId read,
                          const Companions& companions) {
  const auto rank = [&](EventId id) { return std::pair(graph.event(id).thread, id); };
  return std::ranges::all_of(access_of(graph, read), [&](const Event& part) {
    if (part.source == kInitial || graph.event(part.source).stamp < part.stamp) return true;
    const EventId earlier = graph.event(part.source).lead;
    Companions others = companions;
    std::ranges::replace_if(
        others, [&](EventId id) { return id != kNone && graph.event(id).lead == earlier; }, kNone);
    return rank(earlier) < rank(write) || causes(graph, write, others).contains(earlier);
  });
}

const model::Marks& Revisits::causes(const Graph& graph, EventId write,
                                     const Companions& companions) {
  causes_.clear(graph.events().size());
  add_causes(graph, write);
  for (const EventId companion : companions) {
    if (companion != kNone) add_causes(graph, companion);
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
    for (const Event& event : access_of(graph, *--top)) {
      for (const model::Link& link : graph.links(event)) {
        for (EventId from = link.first; from != link.first + link.count; ++from) reach(from);
      }
      if (is_read(event.kind) && event.source != kInitial) reach(event.source);
    }
  }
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

}  // namespace farside::explore
