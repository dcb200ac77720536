#pragma once

#include <vector>

#include "explore/ancestors.hpp"
#include "model/consistency.hpp"
#include "model/graph.hpp"

namespace farside::explore {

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
  Ancestors ancestors_;
};

}  // namespace farside::explore
