#pragma once

#include <array>
#include <span>

#include "farside/objects/range_store.hpp"
#include "objects/range/index.hpp"
#include "objects/range/levels.hpp"
#include "objects/range/sorted_log.hpp"

namespace farside::range {

/// Bytes of a run: whole entries.
struct Extent {
  std::size_t offset = 0;
  std::size_t size = 0;

  // The whole words around them, which are faster to copy.
  [[nodiscard]] std::size_t lead() const { return offset % sizeof(Word); }
  [[nodiscard]] std::size_t padded() const {
    return size == 0 ? 0 : words_for(lead() + size) * sizeof(Word);
  }
};

/// What a scan fetches from each run, worked out from the indexes alone.
class Plan {
 public:
  /// `unseen` is the number of tombstones in the part of the log that `log` lacks.
  Plan(const KeyRange& keys, std::span<const Index> newest_first, const SortedLog& log,
       std::size_t unseen);

  /// The answer lies before this key, and the extents hold every entry from `keys.from` up to it.
  [[nodiscard]] const Bound& horizon() const { return horizon_; }

  [[nodiscard]] Extent extent(std::size_t level) const;

 private:
  /// Draws the horizon in to where the run at `level` alone is sure to have filled the limit.
  void draw_in(std::size_t level, std::size_t wanted, const SortedLog& log);

  std::string_view from_;
  std::span<const Index> runs_;
  Bound horizon_;
  std::array<std::size_t, kMaxLevels> first_;        ///< The first block that may be in range.
  std::array<std::size_t, kMaxLevels> first_whole_;  ///< The first with no key before the range.
};

}  // namespace farside::range
