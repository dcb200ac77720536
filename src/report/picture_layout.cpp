// Boxes stand on a grid, and arrows keep to the gutters between columns and the gaps between rows.
// Graphviz's own layouts bend the columns and let labels collide.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "report/cycles.hpp"
#include "report/picture_diagram.hpp"

namespace farside::report {
namespace {

using Arrow = Diagram::Arrow;
using Route = Layout::Route;

constexpr double kHeadLength = 9;
constexpr int kSamples = 24;  ///< Along each segment of a curve.

bool is_straight(const Arrow& arrow) {
  return arrow.rule == Rule::kProgramOrder && arrow.from.column == arrow.to.column &&
         arrow.from.row + 1 == arrow.to.row;
}

int rows_spanned(const Arrow& arrow) { return std::abs(arrow.to.row - arrow.from.row); }

std::vector<Position> sample(const std::vector<Position>& curve) {
  std::vector<Position> samples;
  for (std::size_t first = 0; first + 3 < curve.size(); first += 3) {
    for (int step = 0; step < kSamples; ++step) {
      const double t = (step + 0.5) / kSamples;
      const auto blend = [&](double Position::*axis) {
        const auto at = [&](std::size_t index) {
          return std::lerp(curve[first + index].*axis, curve[first + index + 1].*axis, t);
        };
        return std::lerp(std::lerp(at(0), at(1), t), std::lerp(at(1), at(2), t), t);
      };
      samples.push_back({blend(&Position::x), blend(&Position::y)});
    }
  }
  return samples;
}

/// Gives each arrow a curve that avoids the boxes.
class Router {
 public:
  Router(const Diagram& diagram, Layout& layout)
      : diagram_(diagram), layout_(layout), ends_(diagram.arrows.size()) {}

  void run() {
    layout_.routes.resize(diagram_.arrows.size());
    spread_ends();
    std::vector<std::size_t> shortest_first(diagram_.arrows.size());
    std::iota(shortest_first.begin(), shortest_first.end(), 0);
    std::ranges::stable_sort(shortest_first, {}, [&](std::size_t index) {
      return rows_spanned(diagram_.arrows[index]);
    });
    for (const std::size_t index : shortest_first) layout_.routes[index] = route(index);
  }

 private:
  /// Where an arrow meets the box at `here`: 1 for its right side, -1 for its left.
  [[nodiscard]] int side(const Arrow& arrow, Diagram::Cell here) const {
    const int other = arrow.from.column + arrow.to.column - here.column;
    if (other != here.column) return other > here.column ? 1 : -1;
    if (diagram_.columns.size() > 1 && here.column == 0) return -1;
    if (here.column > 0 && here.column + 1 == std::ssize(diagram_.columns)) return 1;
    return arrow.to.row > arrow.from.row ? 1 : -1;
  }

  /// Gives the arrows on one side of a box a place each, in an order that keeps them from crossing.
  void spread_ends() {
    std::map<std::tuple<int, int, int>, std::vector<std::pair<double, Position*>>> sides;
    for (std::size_t index = 0; index < ends_.size(); ++index) {
      const Arrow& arrow = diagram_.arrows[index];
      if (is_straight(arrow)) continue;
      const auto add = [&](Diagram::Cell here, Diagram::Cell there, Position& end) {
        const double down = there.row - here.row;
        const double tie = 1e-4 * static_cast<double>(index);
        const double rank = here.column == there.column ? 1e6 / (down * (1 + tie)) : down + tie;
        end = layout_.centre(here);
        end.x += side(arrow, here) * layout_.box_width / 2;
        sides[{here.column, here.row, side(arrow, here)}].emplace_back(rank, &end);
      };
      add(arrow.from, arrow.to, ends_[index].first);
      add(arrow.to, arrow.from, ends_[index].second);
    }
    for (auto& [where, ends] : sides) {
      std::ranges::sort(ends);
      const auto count = static_cast<double>(ends.size());
      const double pitch = std::min(18.0, (Layout::kBoxHeight - 4) / count);
      double offset = -pitch * (count - 1) / 2;
      for (const auto& [rank, end] : ends) end->y += std::exchange(offset, offset + pitch);
    }
  }

  Route route(std::size_t index) {
    const Arrow& arrow = diagram_.arrows[index];
    if (is_straight(arrow)) {
      const auto [x, y] = layout_.centre(arrow.from);
      const Position start{x, y + Layout::kBoxHeight / 2};
      const Position tip{x, y + Layout::kRowPitch - Layout::kBoxHeight / 2};
      const Position end{x, tip.y - kHeadLength};
      return {{start, start, end, end}, tip, {x + 17, start.y + 15}};
    }
    const auto [start, tip] = ends_[index];
    const int out = side(arrow, arrow.from);
    const Position end{tip.x + side(arrow, arrow.to) * kHeadLength, tip.y};
    if (arrow.from.column == arrow.to.column) {
      const double x = start.x + out * arc_width(arrow);
      return {{start, {x, start.y}, {x, end.y}, end}, tip};
    }
    std::vector<Position> curve{start};
    const auto sweep_to = [&](Position to) {
      const Position from = curve.back();
      const double x = (from.x + to.x) / 2;
      curve.insert(curve.end(), {{x, from.y}, {x, to.y}, to});
    };
    if (std::abs(arrow.to.column - arrow.from.column) > 1) {  // passes between two rows
      const int gap = arrow.from.row - (arrow.to.row < arrow.from.row ? 1 : 0);
      const double y = (gap + 0.5) * Layout::kRowPitch + 7 - 7 * (crossings_[gap]++ % 4);
      sweep_to({start.x + out * (Layout::kGutter - 16), y});
      sweep_to({tip.x - out * (Layout::kGutter - 16), y});
    }
    sweep_to(end);
    return {curve, tip};
  }

  /// An arc goes round the shorter ones on its side of the column.
  double arc_width(const Arrow& arrow) {
    double width = std::max(50.0, 0.7 * label_width(arrow.rule) + 18) + 4 * rows_spanned(arrow);
    for (const auto& [other, other_width] : arcs_) {
      const auto [top, bottom] = std::minmax(arrow.from.row, arrow.to.row);
      if (other.from.column == arrow.from.column &&
          side(other, other.from) == side(arrow, arrow.from) &&
          std::min(other.from.row, other.to.row) < bottom &&
          std::max(other.from.row, other.to.row) > top) {
        width = std::max(width, other_width + 0.7 * label_width(other.rule) + 18);
      }
    }
    const bool is_inner =
        arrow.from.column > 0 && arrow.from.column + 1 < std::ssize(diagram_.columns);
    return arcs_.emplace_back(arrow, is_inner ? std::min(width, Layout::kGutter) : width).second;
  }

  const Diagram& diagram_;
  Layout& layout_;
  std::vector<std::pair<Position, Position>> ends_;  ///< By arrow.
  std::vector<std::pair<Arrow, double>> arcs_;
  std::map<int, int> crossings_;  ///< By gap between rows.
};

/// A penalty for what the label of arrow `index` would cover at `at`. Earlier arrows have their
/// labels already.
double label_overlap(const Diagram& diagram, const Layout& layout,
                     const std::vector<std::vector<Position>>& samples, std::size_t index,
                     Position at) {
  const double width = label_width(diagram.arrows[index].rule);
  const auto meets = [&](Position other, double other_width, double other_height) {
    return std::abs(other.x - at.x) < (width + other_width) / 2 &&
           std::abs(other.y - at.y) < (Layout::kLabelHeight + other_height) / 2;
  };
  double sum = 0;
  for (const Diagram::Box& box : diagram.boxes) {
    if (meets(layout.centre(box.cell), layout.box_width + 20, Layout::kBoxHeight)) sum += 1000;
  }
  for (std::size_t other = 0; other < samples.size(); ++other) {
    if (other == index) continue;
    for (const Position& point : samples[other]) {
      if (meets(point, 36, 24)) sum += meets(point, 8, 12) ? 60 : 10;
    }
    const double other_width = label_width(diagram.arrows[other].rule) + 4;
    if (other < index && meets(layout.routes[other].label, other_width, 20)) sum += 1000;
  }
  return sum;
}

/// Slides each label along its arrow, from the middle to where it covers least.
void place_labels(const Diagram& diagram, Layout& layout) {
  std::vector<std::vector<Position>> samples;
  samples.reserve(layout.routes.size());
  for (const Route& route : layout.routes) samples.push_back(sample(route.curve));

  for (std::size_t index = 0; index < samples.size(); ++index) {
    if (is_straight(diagram.arrows[index])) continue;
    std::vector<double> costs(samples[index].size());
    for (int step = 0; step < std::ssize(costs); ++step) {
      costs[step] = std::abs(step - kSamples / 2) +
                    label_overlap(diagram, layout, samples, index, samples[index][step]);
    }
    layout.routes[index].label = samples[index][std::ranges::min_element(costs) - costs.begin()];
  }
}

}  // namespace

double text_width(std::string_view text, double font_size) {
  return 0.61 * font_size * static_cast<double>(text.size());
}

double label_width(Rule rule) { return text_width(edge_label(rule), 11) + 6; }

Layout lay_out(const Diagram& diagram) {
  Layout layout{.box_width = 130};
  const auto fit = [&](double width) { layout.box_width = std::max(layout.box_width, width + 12); };
  for (const std::string& title : diagram.columns) fit(text_width(title, 14));
  for (const Diagram::Box& box : diagram.boxes) {
    fit(std::max(text_width(box.instruction, 11), text_width(box.event, 12)));
  }
  Router(diagram, layout).run();
  place_labels(diagram, layout);
  return layout;
}

}  // namespace farside::report
