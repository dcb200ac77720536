#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/merge.hpp"
#include "objects/stores/range/plan.hpp"

namespace farside::range {

/// A private copy of the parts of one state of a partition that answer a scan. Its vectors only
/// grow, so that they are not cleared for each scan.
struct Excerpt {
  /// The keys up to the start of the next gap. Most scans have one section.
  struct Section {
    std::string from;
    std::optional<std::string> before;
    std::array<Extent, kMaxLevels> extents;
    std::array<std::string_view, kMaxLevels> pieces;  ///< Their bytes, in `runs`.
    std::string log;
    std::vector<Cursor> cursors;  ///< Over those, newest first, from the section's first key.
  };

  /// Erased keys with no live one between them.
  struct Streak {
    std::size_t tombstones = 0;
    std::optional<std::string_view> after;  ///< The live key before them, if the scan has one.
    std::string_view last;
  };

  Word version = 0;
  std::vector<char> runs;
  std::vector<Section> room;
  std::size_t sections = 0;  ///< In `room`.

  /// Calls `take` with each entry of the answer, and returns how many there were. Only once. Calls
  /// `passed` with a streak, and the section that its last key is in, when either ends.
  template <class Take, class Passed>
  std::size_t for_each(std::size_t limit, Take take, Passed passed) {
    std::size_t count = 0;
    Streak streak;
    for (Section& section : std::span(room).first(sections)) {
      const Bound before = section.before;
      bool has_grown = false;
      merge(section.cursors, [&](Entry entry) {
        if (!is_within(entry.key(), before)) return false;
        if (entry.is_tombstone()) {
          ++streak.tombstones;
          streak.last = entry.key();
          return has_grown = true;
        }
        if (has_grown) [[unlikely]] {
          passed(streak, section);
          has_grown = false;
        }
        streak.tombstones = 0;
        streak.after = entry.key();
        take(entry);
        return ++count < limit;
      });
      if (has_grown) passed(streak, section);
      if (count == limit) break;
    }
    return count;
  }
};

}  // namespace farside::range
