#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "objects/stores/range/index.hpp"
#include "objects/stores/range/levels.hpp"

namespace farside::range {

/// Where a gap ends in one run.
struct GapEnd {
  std::string key;  ///< Empty if nothing is known of this run.
  Tally before;     ///< Of the first entry that has this key or a later one.
};

/// By level. An older run's end is never before a newer one's, so a scan that skips a tombstone
/// also skips what it hides.
using Gap = std::array<GapEnd, kMaxLevels>;

/// The stretches of keys in which one reader has found the runs to hold only tombstones and what
/// those hide, such as the popped part of a queue. Its later scans skip them.
///
/// Runs never change, and a key that is put again gets a newer entry. So what is known of a run
/// holds for as long as the run exists.
class Gaps {
 public:
  struct Found {
    const Gap* gap = nullptr;  ///< The last that starts at or before the key, if any.
    Bound next;                ///< The start of the one after.
  };

  /// The result lasts until the next change.
  [[nodiscard]] Found find(std::string_view key) const;

  /// All of `gap`'s ends have the same key. It joins the gaps that it touches.
  void add(std::string start, Gap gap);

  /// The runs of the first `levels` levels have been replaced.
  void forget(std::size_t levels);
  void clear() { by_start_.clear(); }

 private:
  std::map<std::string, Gap, std::less<>> by_start_;
};

}  // namespace farside::range
