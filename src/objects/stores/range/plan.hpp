#pragma once

#include <array>
#include <span>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/gaps.hpp"
#include "objects/stores/range/index.hpp"
#include "objects/stores/range/levels.hpp"
#include "objects/stores/range/sorted_log.hpp"

namespace farside::range {

/// Bytes of a run: whole entries.
struct Extent {
  Tally before;
  std::size_t size = 0;

  // The whole words around them, which are faster to copy.
  [[nodiscard]] std::size_t lead() const { return before.bytes % sizeof(Word); }
  [[nodiscard]] std::size_t padded() const {
    return size == 0 ? 0 : words_for(lead() + size) * sizeof(Word);
  }
};

/// What a scan fetches from each run, worked out from the indexes alone.
class Plan {
 public:
  /// `unseen` is the number of tombstones in the part of the log that `log` lacks. `gap` is null,
  /// or starts no later than `keys`.
  Plan(const KeyRange& keys, std::span<const Index> newest_first, const SortedLog& log,
       std::size_t unseen, const Gap* gap);

  /// The answer lies before this key, and the extents hold every entry from `keys.from` up to it,
  /// but for those in the gap.
  [[nodiscard]] const Bound& horizon() const { return horizon_; }

  [[nodiscard]] Extent extent(std::size_t level) const;

 private:
  /// Where the scan begins in one run.
  struct Start {
    std::string_view key;
    Tally before;             ///< Of the first entry that may be in range.
    std::size_t first_whole;  ///< The first block with no key before `key`.
    std::size_t skipped;      ///< The values after this many are sure to be in range.
  };

  static Start start_at(const Index& run, std::string_view key);

  /// Draws the horizon in to where the run at `level` alone is sure to have filled the limit.
  void draw_in(std::size_t level, std::size_t wanted, const SortedLog& log);

  std::span<const Index> runs_;
  Bound horizon_;
  std::array<Start, kMaxLevels> starts_;
};

}  // namespace farside::range
