#include <fmt/format.h>

#include <algorithm>

#include "chain/show/listing.hpp"
#include "farside/chain/program.hpp"
#include "farside/chain/show.hpp"

namespace farside::chain {

namespace {

using show::Listing;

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
