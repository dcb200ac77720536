#pragma once

// The disassembler's second step: it puts each request into words.

#include <optional>
#include <string>
#include <vector>

#include "chain/compile/compiled.hpp"

namespace farside::chain::show {

/// A program in words, which hold no control characters. The text and the picture both show it.
struct Listing {
  /// The fields of one request that another writes.
  struct Edit {
    std::size_t target;
    std::vector<std::string> fields;
  };

  struct Line {
    std::uint32_t queue = 0;
    std::string name;  ///< "entry.3": its queue, and its entry in the ring.
    std::string opcode;
    std::vector<std::string> operands;  ///< In rows, for a long list.
    std::string source;                 ///< "file:line", or empty.
    bool is_guarded = false;
    std::vector<Edit> edits{};
    std::optional<std::uint32_t> enables{};  ///< A queue.
  };

  std::vector<std::string> queues;  ///< A heading for each.
  std::vector<Line> lines;          ///< By queue.
};

[[nodiscard]] Listing listing_of(const Compiled& compiled);

/// `items` joined by ", ", in rows of about kRowWidth characters.
inline constexpr std::size_t kRowWidth = 68;
[[nodiscard]] std::vector<std::string> in_rows(const std::vector<std::string>& items);

}  // namespace farside::chain::show
