#pragma once

#include <vector>

#include "model/consistency.hpp"
#include "model/graph.hpp"

namespace farside::check {

using model::Event;
using model::EventId;
using model::Graph;

/// The ways to place one more event in a consistent graph, given all that it depends on and nothing
/// that depends on it. The first way, the *latest*, is to read or follow the last write; for all
/// but the second half of an atomic it is always consistent.
class Choices {
 public:
  explicit Choices(model::Waivers waivers = {}) : consistency_(waivers), waived_(waivers.any()) {}

  /// Appends the arguments for `Graph::place` that are worth trying, latest first.
  void list(const Graph& graph, EventId id, std::vector<EventId>& choices);

  /// Places the event by a listed choice. False if that leaves the graph inconsistent.
  bool place(Graph& graph, EventId id, EventId choice);

 private:
  [[nodiscard]] bool needs_check(const Graph& graph, EventId id) const;

  model::Consistency consistency_;
  bool waived_;  ///< The short cuts here rest on all the rules.
  model::Marks ancestors_;
  std::vector<model::Point> stack_;
};

/// The reads that a new write may take over, in the manner of TruSt (Kokologiannakis, Marmanis,
/// Gladstein and Vafeiadis, POPL 2022).
///
/// A revisit deletes what was placed after the read, except what the write depends on. Many graphs
/// would lead to the same result, so only one may: that in which the read, and all that is deleted,
/// were placed in the latest way.
class Revisits {
 public:
  /// Appends those reads for an unplaced write, the first of its access.
  void list(const Graph& graph, EventId write, std::vector<EventId>& reads);

  /// The accesses that the write depends on, by their first events: through program order as
  /// issued, completions, and what reads read.
  const model::Marks& causes(const Graph& graph, EventId write);

 private:
  [[nodiscard]] bool was_placed_latest(const Graph& graph, EventId id) const;

  model::Marks causes_;
  std::vector<EventId> stack_;
};

}  // namespace farside::check
