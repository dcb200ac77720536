#pragma once

// Finds where an execution leaves program order, and says so in a sentence with a remedy.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "farside/error.hpp"
#include "model/consistency.hpp"
#include "report/naming.hpp"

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

/// An edge of a cycle that the machine takes out of order.
struct Reordering {
  enum class Kind : std::uint8_t {
    kOvertaking,  ///< `second` follows `first` in program order, and takes effect before it.
    kSplit,       ///< The write `second` gets inside the remote atomic that `first` is part of.
    kTearing,     ///< `second` gets between two words of a put or get: `word`, and then `first`.
  };

  Kind kind;
  EventId first;
  EventId second;
  EventId word = kNone;
};

/// The reorderings on a `model::sequential_cycle`, in its order.
std::vector<Reordering> find_reorderings(const Graph& graph, const Timeline& timeline,
                                         const model::Cycle& cycle);

/// What happened, as a sentence without its full stop.
std::string describe(const Naming& naming, const Reordering& reordering);

/// What prevents it in a C++ program, as a clause to follow that sentence.
std::string remedy(const Naming& naming, const Reordering& reordering);

}  // namespace farside::report
