// The disassembler's last step: it lays out a listing as text, or as a picture.

#include <fmt/format.h>

#include <algorithm>

#include "chain/show/listing.hpp"
#include "farside/chain/program.hpp"

namespace farside::chain {
namespace {

using show::Listing;

/// Dot's best layout is too slow for more requests than this. A larger picture limits its search,
/// and has its arrows' labels placed last.
constexpr std::size_t kMostForBestLayout = 64;

bool is_large(const Listing& listing) { return listing.lines.size() > kMostForBestLayout; }

/// For the inside of a DOT string, where a backslash starts a directive and '&' an entity.
std::string escaped_for_dot(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
    if (c == '&') escaped += "amp;";
  }
  return escaped;
}

std::string box(std::size_t index, const Listing::Line& line) {
  std::string label =
      escaped_for_dot(fmt::format("{}  {}  {}", line.name, line.opcode, line.source));
  for (const std::string& row : line.operands) label += "\\l" + escaped_for_dot(row);
  return fmt::format("    r{} [label=\"{}\\l\", group={}, fillcolor=\"{}\"];\n", index, label,
                     line.queue, line.is_guarded ? "#ffe9a8" : "white");
}

/// Most edits only renew the index of a WAIT or an ENABLE for the next lap, so those are faint.
std::string arrow(const Listing& listing, std::size_t editor, const Listing::Edit& edit) {
  const std::string look =
      edit.fields == std::vector<std::string>{"index"}
          ? "color=gray70"
          : fmt::format("color=red3, {}=\"{}\"", is_large(listing) ? "xlabel" : "label",
                        fmt::join(edit.fields, "\\n"));
  // Arrows that point down the page keep each queue in a column, and are routed best.
  const bool is_local = listing.lines[editor].queue == listing.lines[edit.target].queue;
  return fmt::format("  r{} -> r{} [{}, dir={}, constraint={}];\n", std::min(editor, edit.target),
                     std::max(editor, edit.target), look,
                     editor <= edit.target ? "forward" : "back", is_local);
}

/// The operands, and then a comment on the source line and the edits.
std::vector<std::string> rows_of(const Listing& listing, const Listing::Line& line) {
  std::vector<std::string> remarks;
  if (!line.source.empty()) remarks.push_back(line.source);
  for (const Listing::Edit& edit : line.edits) {
    remarks.push_back(fmt::format("{}{} of {}", &edit == line.edits.data() ? "edits " : "",
                                  fmt::join(edit.fields, "/"), listing.lines[edit.target].name));
  }
  std::vector<std::string> rows = line.operands;
  if (rows.empty()) rows.emplace_back();
  for (const std::string& remark : show::in_rows(remarks)) {
    if (rows.size() == 1 && rows[0].size() + remark.size() < show::kRowWidth) {
      rows[0] += "  ; " + remark;
    } else {
      rows.push_back("; " + remark);
    }
  }
  return rows;
}

}  // namespace

std::string draw(const Program& program) {
  const Listing listing = show::listing_of(program.compiled());
  const std::vector<Listing::Line>& lines = listing.lines;
  std::string dot =
      "digraph chain {\n"
      "  graph [fontname=monospace, fontsize=10, ranksep=0.1, nodesep=0.15];\n"
      "  node [fontname=monospace, fontsize=10, shape=box, style=filled, height=0.2, width=4];\n"
      "  edge [fontname=monospace, fontsize=9, fontcolor=red3, arrowsize=0.6];\n";
  if (is_large(listing)) dot += "  graph [nslimit=1];\n";

  std::vector<std::optional<std::size_t>> heads(listing.queues.size());
  for (std::size_t queue = 0, index = 0; queue < listing.queues.size(); ++queue) {
    dot += fmt::format("  subgraph cluster{} {{\n    label=\"{}\"; bgcolor=\"#f3f3f3\";\n", queue,
                       escaped_for_dot(listing.queues[queue]));
    for (; index < lines.size() && lines[index].queue == queue; ++index) {
      dot += box(index, lines[index]);
      if (heads[queue])
        dot += fmt::format("    r{} -> r{} [arrowhead=none, weight=100];\n", index - 1, index);
      if (!heads[queue]) heads[queue] = index;
    }
    dot += "  }\n";
  }

  for (std::size_t index = 0; index < lines.size(); ++index) {
    for (const Listing::Edit& edit : lines[index].edits) dot += arrow(listing, index, edit);
    const std::optional<std::uint32_t> queue = lines[index].enables;
    if (queue && *queue != lines[index].queue && *queue < heads.size() && heads[*queue]) {
      dot += fmt::format("  r{} -> r{} [color=blue3, style=dashed, constraint=false];\n", index,
                         *heads[*queue]);
    }
  }
  return dot + "}\n";
}

std::string disassemble(const Program& program) {
  const Listing listing = show::listing_of(program.compiled());
  std::size_t name_width = 0;
  std::size_t opcode_width = 0;
  for (const Listing::Line& line : listing.lines) {
    name_width = std::max(name_width, line.name.size());
    opcode_width = std::max(opcode_width, line.opcode.size());
  }

  std::string text;
  auto line = listing.lines.begin();
  for (std::size_t queue = 0; queue < listing.queues.size(); ++queue) {
    text += (queue == 0 ? "" : "\n") + listing.queues[queue] + '\n';
    for (; line != listing.lines.end() && line->queue == queue; ++line) {
      std::string margin =
          fmt::format("  {:{}}  {:{}}  ", line->name, name_width, line->opcode, opcode_width);
      for (const std::string& row : rows_of(listing, *line)) {
        text += margin + row;
        text.erase(text.find_last_not_of(' ') + 1);
        text += '\n';
        margin.assign(margin.size(), ' ');
      }
    }
  }
  return text;
}

}  // namespace farside::chain
