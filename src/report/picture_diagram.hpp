#pragma once

// A picture as boxes and arrows. picture.cpp fills it from a graph, picture_layout.cpp gives it
// positions, and picture_dot.cpp writes it down.

#include <string>
#include <string_view>
#include <vector>

#include "report/picture.hpp"

namespace farside::report {

/// In points, from the top left.
struct Position {
  double x = 0;
  double y = 0;
};

/// Boxes on a grid, with a column for each thread, and the arrows between them.
struct Diagram {
  struct Cell {
    int column = 0;
    int row = 0;

    friend bool operator==(const Cell&, const Cell&) = default;
  };

  struct Box {
    Cell cell;
    std::string instruction;
    std::string event;
    bool on_nic = false;
    bool highlighted = false;
  };

  struct Arrow {
    Cell from;
    Cell to;
    Rule rule;
    bool highlighted = false;
  };

  Caption caption;
  std::vector<std::string> columns;  ///< Their titles.
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

/// The width of a diagram's boxes, and the route of each arrow.
struct Layout {
  static constexpr double kBoxHeight = 44;
  static constexpr double kRowPitch = 84;
  static constexpr double kGutter = 150;
  static constexpr double kLabelHeight = 15;

  struct Route {
    std::vector<Position> curve;  ///< Cubic Bezier segments, end to end.
    Position tip;                 ///< Of the arrowhead, beyond the curve.
    Position label;
  };

  double box_width = 0;
  std::vector<Route> routes;  ///< By arrow.

  [[nodiscard]] Position centre(Diagram::Cell cell) const {
    return {cell.column * (box_width + kGutter), cell.row * kRowPitch};
  }
};

/// Generous widths, in points, since the viewer chooses the font.
double text_width(std::string_view text, double font_size);
double label_width(Rule rule);

Layout lay_out(const Diagram& diagram);

std::string to_dot(const Diagram& diagram, const Layout& layout);

}  // namespace farside::report
