#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "report/cycles.hpp"
#include "report/picture_diagram.hpp"

namespace farside::report {
namespace {

constexpr std::string_view kInk = "#1f2937";
constexpr std::string_view kFaint = "#8b94a3";
constexpr std::string_view kHighlight = "#d92626";
constexpr double kMargin = 14;  ///< Around a column's boxes.
constexpr double kPanelTop = -Layout::kBoxHeight / 2 - 42;

struct EdgeStyle {
  std::string_view colour;
  std::string_view meaning;
};

EdgeStyle style_of(Rule rule) {
  constexpr std::array<EdgeStyle, 7> kStyles = {{{"#6b7280", "program order"},
                                                 {"#15803d", "is read by"},
                                                 {"#c2410c", "reads before"},
                                                 {"#1d4ed8", "is overwritten by"},
                                                 {"#7e22ce", "waited for by"},
                                                 {"#0f766e", "flush order"},
                                                 {"#0f766e", "atomic order"}}};
  return kStyles[static_cast<std::size_t>(rule) - static_cast<std::size_t>(Rule::kProgramOrder)];
}

/// The length of the character that starts `text`; 0 unless it is UTF-8 that XML allows.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  const bool is_valid =
      length == 2 || (length == 4 ? code >= 0x10000 && code <= 0x10ffff
                                  : code >= 0x800 && code < 0xfffe && code >> 11 != 0x1b);
  return is_valid ? length : 0;
}

/// Text for one of Graphviz's HTML-like labels, in which a backslash is special too.
std::string escaped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) {
      out += '?';
    } else if (text.front() == '\\') {
      out += "\\\\";
    } else if (std::string_view("&<>\"[]").find(text.front()) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(text.front()));
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out.empty() ? " " : out;
}

std::string font(std::string_view markup, double size, std::string_view colour,
                 std::string_view face = "Helvetica") {
  return fmt::format(R"(<font face="{}" point-size="{}" color="{}">{}</font>)", face, size, colour,
                     markup);
}

std::string coordinates(Position at) { return fmt::format("{:.1f},{:.1f}", at.x, -at.y); }

/// Writes a diagram and its layout in Graphviz's language.
class Writer {
 public:
  Writer(const Diagram& diagram, const Layout& layout) : diagram_(diagram), layout_(layout) {
    for (const Diagram::Box& box : diagram.boxes) {
      rows_ = std::max(rows_, box.cell.row + 1);
      has_cycle_ |= box.highlighted;
    }
  }

  std::string write() && {
    // nop2 is the engine that keeps given positions and curves.
    out_ =
        "digraph execution {\n"
        "  graph [layout=nop2, outputorder=edgesfirst, bgcolor=white, pad=0.25];\n"
        "  node [shape=box, fixedsize=shape, margin=0, fontname=Helvetica];\n";
    for (int column = 0; column < std::ssize(diagram_.columns); ++column) write_panel(column);
    for (const Diagram::Box& box : diagram_.boxes) write_box(box);
    for (std::size_t index = 0; index < diagram_.arrows.size(); ++index) {
      write_arrow(diagram_.arrows[index], layout_.routes[index]);
    }
    write_caption();
    write_legend();
    return std::move(out_) + "}\n";
  }

 private:
  static std::string name(Diagram::Cell cell) {
    return fmt::format("e{}_{}", cell.column, cell.row);
  }

  [[nodiscard]] double panel_bottom() const {
    return layout_.centre({0, rows_ - 1}).y + Layout::kBoxHeight / 2 + kMargin;
  }
  [[nodiscard]] double middle() const {
    return layout_.centre({static_cast<int>(diagram_.columns.size()) - 1, 0}).x / 2;
  }

  void write_node(const std::string& id, Position at, double width, double height,
                  std::string_view markup, std::string_view style) {
    out_ += fmt::format("  {} [pos=\"{}\", width={:.3f}, height={:.3f}, {}, label=<{}>];\n", id,
                        coordinates(at), width / 72, height / 72, style, markup);
  }

  void write_text(Position at, std::string_view markup) {
    write_node(fmt::format("text{}", texts_++), at, 0, 0, markup, "shape=plain, fixedsize=false");
  }

  void write_panel(int column) {
    const double x = layout_.centre({column, 0}).x;
    write_node(fmt::format("thread{}", column), {x, (kPanelTop + panel_bottom()) / 2},
               layout_.box_width + 2 * kMargin, panel_bottom() - kPanelTop, " ",
               R"(style="rounded,filled", fillcolor="#64748b14", penwidth=0)");
    write_text({x, kPanelTop + 21},
               font("<b>" + escaped(diagram_.columns[column]) + "</b>", 13, kInk));
  }

  void write_box(const Diagram::Box& box) {
    const std::string_view border = box.on_nic ? "#d69e2e" : "#64748b";
    write_node(
        name(box.cell), layout_.centre(box.cell), layout_.box_width, Layout::kBoxHeight,
        fmt::format(R"(<table border="0" cellspacing="0" cellpadding="1">)"
                    "<tr><td>{}</td></tr><tr><td>{}</td></tr></table>",
                    font(escaped(box.instruction), 11, "#596273", "Courier"),
                    font(escaped(box.event), 12, kInk)),
        fmt::format(R"(style="{}", fillcolor="{}", color="{}", penwidth={})",
                    box.on_nic ? "rounded,filled" : "filled", box.on_nic ? "#fef3c7" : "white",
                    box.highlighted ? kHighlight : border, box.highlighted ? 1.8 : 1));
  }

  void write_arrow(const Diagram::Arrow& arrow, const Layout::Route& route) {
    const std::string_view colour = arrow.highlighted ? kHighlight : colour_of(arrow.rule);
    std::string curve = "e," + coordinates(route.tip);
    for (const Position& point : route.curve) curve += " " + coordinates(point);
    out_ +=
        fmt::format("  {} -> {} [pos=\"{}\", color=\"{}\", penwidth={}, arrowsize=0.8];\n",
                    name(arrow.from), name(arrow.to), curve, colour, arrow.highlighted ? 2.2 : 1.2);
    const bool is_beside = route.curve[0].x == route.tip.x && route.curve[1].x == route.tip.x;
    write_node(fmt::format("text{}", texts_++), route.label, label_width(arrow.rule),
               Layout::kLabelHeight, font(edge_label(arrow.rule), 11, colour),
               is_beside ? "penwidth=0" : "style=filled, fillcolor=white, penwidth=0");
  }

  [[nodiscard]] std::string_view colour_of(Rule rule) const {
    return has_cycle_ ? kFaint : style_of(rule).colour;
  }

  void write_caption() {
    double y = kPanelTop - 6 - 19 * static_cast<double>(diagram_.caption.lines.size());
    write_text({middle(), y - 22},
               font("<b>" + escaped(diagram_.caption.title) + "</b>", 16, kInk));
    for (const std::string& line : diagram_.caption.lines) {
      write_text({middle(), std::exchange(y, y + 19) + 2}, font(escaped(line), 12, kInk));
    }
  }

  void write_legend() {
    std::set<Rule> rules;
    for (const Diagram::Arrow& arrow : diagram_.arrows) rules.insert(arrow.rule);
    std::string cells;
    for (int count = 0; const Rule rule : rules) {
      if (count++ == 4) cells += "</tr><tr>";
      cells += R"(<td width="135" height="18">)" +
               font(fmt::format("{}: {}", edge_label(rule), style_of(rule).meaning), 10,
                    has_cycle_ ? "#596273" : style_of(rule).colour) +
               "</td>";
    }
    if (cells.empty()) return;
    write_text(
        {middle(), panel_bottom() + (rules.size() > 4 ? 36 : 24)},
        R"(<table border="0" cellspacing="0" cellpadding="0"><tr>)" + cells + "</tr></table>");
  }

  const Diagram& diagram_;
  const Layout& layout_;
  int rows_ = 1;
  bool has_cycle_ = false;
  int texts_ = 0;
  std::string out_;
};

}  // namespace

std::string to_dot(const Diagram& diagram, const Layout& layout) {
  return Writer(diagram, layout).write();
}

}  // namespace farside::report
