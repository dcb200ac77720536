#include "explore/ancestors.hpp"

#include "model/edges.hpp"

namespace farside::explore {

using model::Point;

void Ancestors::start(const model::Graph& graph, Point point) {
  const std::size_t points = 2 * graph.events().size();
  if (queue_.size() < points) queue_.resize(2 * points);
  found_.clear(points);
  found_.insert(point);
  queue_[0] = point;
  followed_ = 0;
  size_ = 1;
}

[[gnu::flatten]] bool Ancestors::include(const model::Graph& graph, Point point) {
  Point* next = queue_.data() + followed_;
  Point* end = queue_.data() + size_;
  while (next != end && !found_.contains(point)) {
    for_each_edge_into(graph, *next++, [&](Point from, model::Rule) {
      if (found_.insert(from)) *end++ = from;
    });
  }
  followed_ = static_cast<std::size_t>(next - queue_.data());
  size_ = static_cast<std::size_t>(end - queue_.data());
  return found_.contains(point);
}

}  // namespace farside::explore
