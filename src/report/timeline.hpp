#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "farside/error.hpp"
#include "model/consistency.hpp"

namespace farside::report {

/// The points of an execution, in an order in which a machine can take them.
class Timeline {
 public:
  /// Borrows the graph. Throws `Error` if the model forbids it.
  explicit Timeline(const model::Graph& graph) : graph_(graph), times_(2 * graph.events().size()) {
    model::Consistency consistency;
    if (!consistency.holds(graph)) {
      throw Error("the search gave an execution that the model forbids");
    }
    order_.assign(consistency.order().begin(), consistency.order().end());
    for (std::size_t time = 0; time < order_.size(); ++time) times_[order_[time]] = time;
  }

  [[nodiscard]] std::span<const model::Point> order() const { return order_; }

  /// The place in that order at which an event takes effect.
  [[nodiscard]] std::size_t time_of(model::EventId id) const {
    return times_[graph_.event(id).effect()];
  }

  /// True if nothing happens between a write's issue and its effect.
  [[nodiscard]] bool is_immediate(model::EventId write) const {
    return time_of(write) <= times_[graph_.event(write).issue] + 1;
  }

 private:
  const model::Graph& graph_;
  std::vector<model::Point> order_;
  std::vector<std::size_t> times_;  ///< By point.
};

}  // namespace farside::report
