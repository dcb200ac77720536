#include <fmt/format.h>

#include <algorithm>

#include "chain/show/listing.hpp"
#include "farside/chain/program.hpp"
#include "farside/chain/show.hpp"

namespace farside::chain {

std::string disassemble(const Program& program) {
  const show::Listing listing = show::listing_of(program.compiled());
  std::size_t name_width = 0;
  std::size_t opcode_width = 0;
  for (const show::Listing::Line& line : listing.lines) {
    name_width = std::max(name_width, line.name.size());
    opcode_width = std::max(opcode_width, line.opcode.size());
  }

  std::string text;
  auto line = listing.lines.begin();
  for (std::size_t queue = 0; queue < listing.queues.size(); ++queue) {
    text += (queue == 0 ? "" : "\n") + listing.queues[queue] + '\n';
    for (std::string source; line != listing.lines.end() && line->queue == queue; ++line) {
      if (!line->source.empty() && line->source != source) {
        source = line->source;
        text += fmt::format("  ; {}\n", source);
      }
      text += fmt::format("  {:{}}  {:{}}  {}", line->name, name_width, line->opcode, opcode_width,
                          line->operands);
      text.erase(text.find_last_not_of(' ') + 1);
      for (const show::Listing::Edit& edit : line->edits) {
        text += fmt::format("{} {} of {}", &edit == line->edits.data() ? "  ; edits" : ";",
                            fmt::join(edit.fields, ", "), listing.lines[edit.target].name);
      }
      text += '\n';
    }
  }
  return text;
}

}  // namespace farside::chain
