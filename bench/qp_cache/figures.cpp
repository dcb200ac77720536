#include "figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace qp_cache {
namespace {

constexpr double kTop = 100;
constexpr double kWidth = 350;
constexpr double kHeight = 220;
constexpr int kGridLines = 5;

struct Panel {
  std::string_view title;
  double left;
  double Estimate::*value;
  double most;   ///< The value at the top.
  double scale;  ///< From a value to its label.
};

std::string text(double x, double y, std::string_view words, std::string_view style = {}) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, style, words);
}

/// Colour tells the placement, and dashes mean shared queue pairs.
std::string line(std::size_t design, std::string_view points) {
  return fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2.5'{}/>\n",
                     points, design < 2 ? "#d55e00" : "#0072b2",
                     design % 2 == 1 ? " stroke-dasharray='6 5'" : "");
}

/// The least round number that is not below `value` and divides well among the grid lines.
double round_up(double value) {
  const double step = std::pow(10, std::floor(std::log10(value))) / 2;
  return std::ceil(value / step) * step;
}

std::string draw(const Panel& panel, std::span<const Row> rows) {
  const auto x = [&](std::size_t row) {
    return panel.left + kWidth * static_cast<double>(row) / static_cast<double>(rows.size() - 1);
  };
  const auto y = [&](double value) { return kTop + kHeight * (1 - value / panel.most); };

  std::string svg = text(panel.left, kTop - 14, panel.title, "font-weight='bold'");
  for (int i = 0; i <= kGridLines; ++i) {
    const double value = panel.most * i / kGridLines;
    svg += fmt::format("<path d='M{} {:.1f}h{}' stroke='#ddd'/>\n", panel.left, y(value), kWidth);
    svg += text(panel.left - 8, y(value) + 4, fmt::format("{:g}", value * panel.scale),
                "text-anchor='end'");
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    svg += text(x(row), y(0) + 18, std::to_string(rows[row].nodes), "text-anchor='middle'");
  }
  svg += text(panel.left + kWidth / 2, y(0) + 38, "nodes", "text-anchor='middle'");
  for (std::size_t design = 0; design < kDesigns.size(); ++design) {
    std::string points;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      points += fmt::format("{:.1f},{:.1f} ", x(row), y(rows[row].designs[design].*panel.value));
    }
    svg += line(design, points);
  }
  return svg;
}

}  // namespace

std::string table(std::span<const Row> rows) {
  std::string markdown =
      fmt::format("| nodes | {} |\n|--:|--:|--:|--:|--:|\n", fmt::join(kDesigns, " | "));
  for (const Row& row : rows) {
    markdown += fmt::format("| {} |", row.nodes);
    for (const Estimate& cell : row.designs) {
      markdown += fmt::format(" {:.0f}%, {:.1f} |", 100 * cell.hit_rate, cell.million_requests);
    }
    markdown += '\n';
  }
  return markdown;
}

std::string plot(std::span<const Row> rows, const Parameters& parameters) {
  double fastest = 0;
  for (const Row& row : rows) {
    for (const Estimate& cell : row.designs) fastest = std::max(fastest, cell.million_requests);
  }
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='860' height='410' viewBox='0 0 860 410' "
      "font-family='sans-serif' font-size='12' fill='#222'>\n"
      "<rect width='860' height='410' fill='white'/>\n";
  svg += text(55, 30, "Simulation, not a measurement: a NIC's cache of queue pairs",
              "font-size='17' font-weight='bold'");
  svg += text(55, 52,
              fmt::format("Cache of {}; a hit takes {:g} ns and a miss {:g} ns more; {} threads a "
                          "node; k = {}; {:g}% of a node's keys are its own",
                          parameters.cache_size, parameters.hit_ns, parameters.miss_ns,
                          parameters.threads, parameters.k, 100 * parameters.own_share));
  svg += draw({"Hit rate, %", 55, &Estimate::hit_rate, 1, 100}, rows);
  svg += draw({"Estimated million requests a second, a node", 480, &Estimate::million_requests,
               round_up(fastest), 1},
              rows);
  for (std::size_t design = 0; design < kDesigns.size(); ++design) {
    const double left = 55 + 200 * static_cast<double>(design);
    svg += line(design, fmt::format("{},386 {},386", left, left + 28));
    svg += text(left + 36, 390, kDesigns[design]);
  }
  return svg + "</svg>\n";
}

}  // namespace qp_cache
