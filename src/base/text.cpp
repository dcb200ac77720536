#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace farside::base {

std::string printable(std::string_view text) {
  std::string result;
  unsigned char previous = 0;
  for (const unsigned char byte : text) {
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else if (previous == 0xc2 && byte >= 0x80 && byte < 0xa0) {  // U+0080 to U+009F, in UTF-8
      result.pop_back();
      result += fmt::format("\\u{:04x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
    previous = byte;
  }
  return result;
}

std::string format_ranks(std::span<const Rank> ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (first != 0) text += ", ";
    text += std::to_string(ranks[first]);
    if (last != first) text += "-" + std::to_string(ranks[last]);
  }
  return text;
}

std::vector<std::string> wrap(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::size_t end = text.size() <= width ? text.size() : text.rfind(' ', width);
    if (end == std::string_view::npos) end = text.find(' ');
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

}  // namespace farside::base
