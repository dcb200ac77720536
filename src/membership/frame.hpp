#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"

namespace farside::membership {

/// What two nodes say to each other while their job starts, once they have shaken hands.
struct Frame {
  enum Kind : std::uint8_t {
    kPlace,   ///< To rank 0: where the sender listens.
    kTable,   ///< Down a tree of neighbours: everybody's places and cards.
    kTimeUp,  ///< To rank 0: the sender has waited `number` ms, and asks who is missing.
    kReady,   ///< To rank 0: the sender is linked to its neighbours. From rank 0: all are.
    kGaveUp,  ///< The job cannot start, because of rank `number` if that is one.
  };

  /// Throws Error if `bytes` are not a frame.
  static Frame parse(std::string_view bytes);
  [[nodiscard]] std::string bytes() const;

  Kind kind;
  std::int64_t number = 0;
  std::string body = {};
};

struct Table {
  /// Throws Error unless `bytes` are a table of `size` ranks.
  static Table parse(std::string_view bytes, Rank size);
  [[nodiscard]] std::string bytes() const;

  std::vector<std::string> places;  ///< By rank: where it may be reached, with spaces between.
  std::vector<std::string> cards;   ///< By rank.
};

}  // namespace farside::membership
