#pragma once

#include <cstdint>
#include <set>

#include "farside/objects/heap.hpp"
#include "objects/memory/allocator/pool.hpp"

namespace farside::heaps {

/// The hazard slots of one host, which say who pins which block. A thread writes the block into its
/// own row before it pins it, and clears the slot after it has unpinned it. Only a recovery reads
/// the rows. A living thread that overflows its row puts off the release of all dead threads' pins.
class Hazards {
 public:
  static constexpr std::size_t kRowWords = 24;

  using Starts = std::set<std::size_t>;

  /// The blocks that some rows name.
  struct Listed {
    [[nodiscard]] bool may_include(std::size_t start) const {
      return has_more || starts.contains(start);
    }

    Starts starts;
    bool has_more = false;  ///< A row has overflowed, so it may stand for any block.
  };

  Hazards(const allocator::Pool& pool, RemoteSpan<Word> table);

  /// Returns the slot to withdraw.
  [[nodiscard]] std::uint8_t announce(std::size_t start);
  void withdraw(std::uint8_t slot);

  [[nodiscard]] Listed of(const Ranks& ranks) const;

  /// Clears the rows of the `dead`, except for what may name one of `pending`.
  void clear(const Ranks& dead, const Starts& pending) const;

 private:
  /// A row's last word counts the blocks that have no slot. The rest hold a block's start plus 1.
  static constexpr std::uint8_t kOverflow = kRowWords - 1;

  [[nodiscard]] RemoteSpan<Word> rows_of(Rank rank) const;

  const Object& heap_;
  Node& node_;
  RemoteSpan<Word> table_;
  RemoteSpan<Word> row_;
  std::uint32_t used_ = 0;  ///< A bit for each slot.
  Word overflow_ = 0;
};

}  // namespace farside::heaps
