#pragma once

#include <array>
#include <span>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/layout.hpp"
#include "objects/stores/range/partition_cache.hpp"
#include "objects/stores/range/run.hpp"

namespace farside::range {

/// A range of whole entries in a run.
struct RunExtent {
  RunPosition before;
  std::size_t size = 0;

  // The range widened to whole words, which are faster to copy.
  [[nodiscard]] std::size_t lead() const { return before.bytes % sizeof(Word); }
  [[nodiscard]] std::size_t padded() const {
    return size == 0 ? 0 : words_for(lead() + size) * sizeof(Word);
  }
};

/// What a scan fetches from each run, worked out from the indexes alone.
class ScanPlan {
 public:
  /// `unseen` is the number of tombstones in the part of the log that `log` lacks. `gap` is null,
  /// or starts no later than `keys`.
  ScanPlan(const KeyRange& keys, std::span<const Index> newest_first, const SortedLog& log,
           std::size_t unseen, const Gap* gap);

  /// The answer lies before this key. The extents hold every entry from `keys.from` up to it,
  /// except those in the gap.
  [[nodiscard]] const Bound& end_key() const { return end_key_; }

  [[nodiscard]] RunExtent extent(std::size_t level) const;

 private:
  /// Where the scan begins in one run.
  struct Start {
    std::string_view key;
    RunPosition before;       ///< The position of the first entry that may be in range.
    std::size_t first_whole;  ///< The first block with no key before `key`.
    std::size_t skipped;      ///< All but the run's first `skipped` values are at or after `key`.
  };

  static Start start_at(const Index& run, std::string_view key);

  /// Lowers `end_key_` to where the run at `level` alone is sure to have filled the limit.
  void lower_end_key(std::size_t level, std::size_t wanted, const SortedLog& log);

  std::span<const Index> runs_;
  Bound end_key_;
  std::array<Start, kMaxLevels> starts_;
};

}  // namespace farside::range
