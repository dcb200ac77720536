#pragma once

#include <string>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/range/merge.hpp"

namespace farside::range {

/// A private copy of the parts of one state of a partition that answer a scan.
struct Excerpt {
  std::string log;
  std::vector<char> runs;       ///< Only grows, so that it is not cleared for each scan.
  std::vector<Cursor> cursors;  ///< Over those, newest first, from the scan's first key.

  /// Calls `take` with each entry of the answer, and returns how many there were. Only once.
  template <class Take>
  std::size_t for_each(const KeyRange& keys, Take take) {
    std::size_t count = 0;
    merge(cursors, [&](Entry entry) {
      if (!is_within(entry.key(), keys.before)) return false;
      if (entry.is_tombstone()) return true;
      take(entry);
      return ++count < keys.limit;
    });
    return count;
  }
};

}  // namespace farside::range
