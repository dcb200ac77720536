#pragma once

#include <vector>

#include "model/graph.hpp"

namespace farside::explore {

/// The points that rules 1 to 6 put before one point. They are found nearest first, and only as far
/// as the questions need.
class Ancestors {
 public:
  void start(const model::Graph& graph, model::Point point);

  /// The graph must be as it was at `start`.
  bool include(const model::Graph& graph, model::Point point);

 private:
  model::Marks found_;
  /// In the order of finding. Those before `followed_` have had their edges followed.
  std::vector<model::Point> queue_;
  std::size_t followed_ = 0;
  std::size_t size_ = 0;
};

}  // namespace farside::explore
