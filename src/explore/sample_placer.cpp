#include "explore/sample_placer.hpp"

#include <utility>

namespace farside::explore {

void RandomPlacer::restart(std::size_t odds) {
  odds_ = odds;
  open_.clear();
}

void RandomPlacer::add(const model::Operation& operation) {
  for (EventId id = operation.first; id < operation.end(); ++id) open_.push_back(id);
}

void RandomPlacer::place(EventId id, bool latest) {
  constexpr int kRandomTries = 4;
  for (stack_.assign(1, id); !stack_.empty();) {
    if (graph_.event(stack_.back()).placed) {
      stack_.pop_back();
      continue;
    }
    const Unit unit = unit_of(stack_.back());
    if (push_causes(unit)) continue;
    // A stale read may leave an atomic's write no place. The latest way always has one.
    const Graph::Mark mark = graph_.mark();
    for (int tries = 0; !try_place(unit, latest || tries >= kRandomTries); ++tries) {
      graph_.rewind(mark);
    }
  }
}

bool RandomPlacer::place_any() {
  while (!open_.empty()) {
    const EventId id = std::exchange(open_[dice_.below(open_.size())], open_.back());
    open_.pop_back();
    if (graph_.event(id).placed) continue;
    place(id);
    return true;
  }
  return false;
}

void RandomPlacer::rewind(Graph::Mark mark) {
  const std::span<const EventId> undone = graph_.by_stamp().subspan(mark.placements);
  open_.insert(open_.end(), undone.begin(), undone.end());
  graph_.rewind(mark);
  std::erase_if(
      open_, [&](EventId id) { return id >= graph_.events().size() || graph_.event(id).placed; });
}

RandomPlacer::Unit RandomPlacer::unit_of(EventId id) const {
  const Event& event = graph_.event(id);
  if (is_atomic_read(event.kind) || is_atomic_write(event.kind)) {
    return {graph_.operation_of(id).first, graph_.operation_of(id).first_result()};
  }
  return {event.lead, event.lead + graph_.event(event.lead).parts};
}

/// In random order, so that a get may read after a later put has landed. False if all are placed.
bool RandomPlacer::push_causes(Unit unit) {
  const std::size_t before = stack_.size();
  for (EventId id = unit.first; id < unit.end; ++id) {
    for (const model::Link& link : graph_.links(graph_.event(id))) {
      for (EventId cause = link.first; cause < link.first + link.count; ++cause) {
        if (cause >= unit.first || graph_.event(cause).placed) continue;
        stack_.push_back(cause);
        std::swap(stack_.back(), stack_[before + dice_.below(stack_.size() - before)]);
      }
    }
  }
  return stack_.size() > before;
}

bool RandomPlacer::try_place(Unit unit, bool latest) {
  for (EventId id = unit.first; id < unit.end; ++id) {
    options_.clear();
    choices_.list(graph_, id, options_);
    if (options_.empty()) return false;
    const bool deviates = !latest && options_.size() > 1 && dice_.one_in(odds_);
    const EventId choice = options_[deviates ? 1 + dice_.below(options_.size() - 1) : 0];
    if (!choices_.place(graph_, id, choice)) return false;
  }
  return true;
}

}  // namespace farside::explore
