#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "model/edges.hpp"
#include "model/graph.hpp"

namespace farside::model {

/// Each edge ends where the next begins, and the last where the first does.
using Cycle = std::vector<Edge>;

/// Decides whether the model allows a graph's placed events: whether some flush order and some
/// atomic order (rules 7 and 8) leave its edges without a cycle.
///
/// It sorts the points, looks for a pair that the sorted order leaves undecided, and tries that
/// pair each way. Most graphs need one sort. Reuse one object: it keeps its buffers.
class Consistency {
 public:
  explicit Consistency(Waivers waivers = {}) : waivers_(waivers) {}

  bool holds(const Graph& graph);

  /// Whether some order of the points satisfies every rule and the `demanded` edges too.
  bool allows(const Graph& graph, std::span<const Edge> demanded);

  /// After `holds` said yes: the points in an order that satisfies every rule.
  [[nodiscard]] std::span<const Point> order() const { return order_; }

  /// Why the graph is not allowed: one cycle, or one for each way of ordering what rules 7 and 8
  /// leave open. None if it is allowed.
  std::vector<Cycle> refute(const Graph& graph);

 private:
  /// One of two edges must be drawn.
  using Dilemma = std::array<Edge, 2>;

  /// The drawn edges, by index, that a failure is due to; ascending.
  using Blame = std::vector<std::size_t>;

  std::optional<Blame> solve(const Graph& graph);
  bool sort(const Graph& graph);
  bool sort_from(const Graph& graph, Point root);
  Blame blame_cycle(const Graph& graph);
  std::optional<Dilemma> find_dilemma(const Graph& graph);
  std::optional<Dilemma> conflict(const Graph& graph, EventId open, EventId read) const;
  [[nodiscard]] bool applies(Rule rule) const { return !waivers_[static_cast<std::size_t>(rule)]; }

  template <class Visit>
  void for_each_cause(const Graph& graph, Point point, Visit visit) const;

  struct Step {
    Point point;
    bool leaving;
  };

  Waivers waivers_;
  std::vector<Edge> drawn_;
  std::vector<Point> order_;
  std::vector<Step> stack_;
  std::vector<EventId> open_;
  Marks entered_;
  Marks sorted_;
  Point cycle_closes_at_ = 0;
  std::vector<Cycle>* refutation_ = nullptr;
};

}  // namespace farside::model
