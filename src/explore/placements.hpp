#pragma once

// Which writes a new read may read from, and where in modification order (mo) a new write may go.

#include <vector>

#include "explore/program.hpp"
#include "model/consistency.hpp"
#include "model/graph.hpp"

namespace farside::explore {

/// The points that rules 1 to 6 of docs/memory-model.md put before one point. They are found
/// nearest first, and only as far as `include` needs.
class Ancestors {
 public:
  void start(const Graph& graph, Point point);

  /// True if `point` is an ancestor. The graph must be as it was at `start`.
  bool include(const Graph& graph, Point point);

 private:
  model::IdSet found_;
  /// In the order of finding. Those before `followed_` have had their edges followed.
  std::vector<Point> queue_;
  std::size_t followed_ = 0;
  std::size_t size_ = 0;
};

/// Lists the ways to place one more event in a consistent graph, which has all the event's causes
/// and nothing that depends on it. The first way, called the *latest*, is to read or follow the
/// last write. It is always consistent, except for the write of an atomic.
class Placements {
 public:
  explicit Placements(model::DisabledRules disabled = {})
      : consistency_(disabled), has_disabled_rules_(disabled.any()) {}

  /// Appends the arguments for `Graph::place` that are worth trying, latest first.
  void list(const Graph& graph, EventId id, std::vector<EventId>& choices);

  /// Places the event by a listed choice. False if that leaves the graph inconsistent.
  bool place(Graph& graph, EventId id, EventId choice);

 private:
  [[nodiscard]] bool needs_check(const Graph& graph, EventId id) const;

  model::Consistency consistency_;
  bool has_disabled_rules_;  ///< If so, the short cuts are unsound and are not taken.
  Ancestors ancestors_;
};

}  // namespace farside::explore
