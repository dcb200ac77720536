#pragma once

// Helpers for the wording of messages.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"

namespace farside::base {

/// `text` with each control character as "\x1b", so that it stays one line of text on a terminal.
std::string printable(std::string_view text);

/// "1 node", "2 nodes".
inline std::string counted(std::uint64_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

/// "rank 3", or "ranks 0-2, 5". Takes them in ascending order.
std::string format_ranks(std::span<const Rank> ranks);

/// Breaks a sentence at spaces into lines of at most `width` bytes. A longer word stays whole.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

}  // namespace farside::base
