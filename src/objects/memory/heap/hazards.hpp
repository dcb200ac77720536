#pragma once

#include <cstdint>
#include <set>

#include "farside/objects/heap.hpp"
#include "objects/memory/allocator/pool.hpp"

namespace farside::heaps {

/// Who pins which block of one host. A thread writes the block into its own row before it pins it,
/// and clears that after it has unpinned it. Only a recovery reads the rows.
class Hazards {
 public:
  static constexpr std::size_t kRowWords = 24;

  using Starts = std::set<std::size_t>;

  /// What some rows say.
  struct Listed {
    [[nodiscard]] bool may_include(std::size_t start) const {
      return has_more || starts.contains(start);
    }

    Starts starts;
    bool has_more = false;  ///< One of them had no slot left for a block.
  };

  Hazards(const allocator::Pool& pool, RemoteSpan<Word> table);

  /// Returns the slot to withdraw.
  [[nodiscard]] std::uint8_t announce(std::size_t start);
  void withdraw(std::uint8_t slot);

  [[nodiscard]] Listed of(const Ranks& ranks) const;

  /// Clears the rows of the `dead`, except for what may name one of `pending`.
  void clear(const Ranks& dead, const Starts& pending) const;

 private:
  /// Each other word holds a block's start plus one. This one counts the blocks that have no slot.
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
