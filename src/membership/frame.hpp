#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"

namespace farside::membership {

/// What two members say to each other once they have shaken hands.
struct Frame {
  enum class Kind : std::uint8_t {
    // While the job starts.
    kPlace,   ///< To rank 0: where the sender listens.
    kTable,   ///< Down the tree: where everybody listens.
    kTimeUp,  ///< To rank 0: the sender has waited `number` ms, and asks who is missing.
    kReady,   ///< The sender has all its links.
    kGaveUp,  ///< The job cannot start, because of rank `number` if that is one.
    // While it runs.
    kMessage,
    kQuestion,  ///< These three carry the question's number.
    kAnswer,
    kRefusal,
    kGoodbye,
    kFailed,
    kExpelled,  ///< Rank `number` is out of the job.
    kHeartbeat,
  };

  /// Throws Error if `bytes` are not a frame. The body points into them.
  static Frame parse(std::string_view bytes);
  [[nodiscard]] std::string bytes() const;

  Kind kind;
  std::uint64_t number = 0;
  std::string_view body = {};
};

/// By rank, the places where a node may be reached, with spaces between them.
using Table = std::vector<std::string>;

std::string format_table(const Table& table);
/// Throws Error if there are too few rows.
Table parse_table(std::string_view bytes, Rank size);

}  // namespace farside::membership
