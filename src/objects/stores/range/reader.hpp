#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/merge.hpp"
#include "objects/stores/range/partition_cache.hpp"
#include "objects/stores/range/scan_plan.hpp"

namespace farside::range {

/// A private copy of those parts of one state of a partition that answer a scan. Its vectors only
/// grow, so that a thread can reuse it without allocating.
struct ScanCopy {
  /// The keys up to the start of the next gap. Most scans have one section.
  struct Section {
    std::string from;
    std::optional<std::string> before;
    std::array<RunExtent, kMaxLevels> extents;
    std::array<std::string_view, kMaxLevels> pieces;  ///< Their bytes, in `runs`.
    std::string log;
    std::vector<Cursor> cursors;  ///< Over those, newest first, from the section's first key.
  };

  /// Consecutive erased keys.
  struct Streak {
    std::size_t tombstones = 0;
    std::optional<std::string_view> after;  ///< The live key before them, if the scan has one.
    std::string_view last;
  };

  Word version = 0;
  std::vector<char> runs;
  std::vector<Section> sections;
  std::size_t section_count = 0;  ///< How many of `sections` are in use.

  /// Calls `take` with each entry of the answer, and returns how many there were. It consumes the
  /// cursors. When a streak or its section ends, calls `passed` with both.
  template <class Take, class Passed>
  std::size_t for_each(std::size_t limit, Take take, Passed passed) {
    std::size_t count = 0;
    Streak streak;
    for (Section& section : std::span(sections).first(section_count)) {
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

/// One thread's reads of one partition.
class Reader {
 public:
  explicit Reader(PartitionMemory& memory) : memory_(memory), fetcher_(memory), cache_(memory) {}

  /// Calls `take` with each entry in `keys`, whose limit is not 0, and returns how many there were.
  /// Nothing is pinned by then, and `take` may use this reader.
  template <class Take>
  std::size_t scan(const KeyRange& keys, Take take) {
    std::unique_ptr<ScanCopy> copied = spare_ ? std::move(spare_) : std::make_unique<ScanCopy>();
    copy(keys, *copied);
    const auto passed = [&](const ScanCopy::Streak& streak, const ScanCopy::Section& section) {
      if (streak.tombstones >= kMinGap) remember(*copied, streak, section);
    };
    const std::size_t count = copied->for_each(keys.limit, take, passed);
    if (copied->runs.size() <= kMaxBytesKept) spare_ = std::move(copied);
    return count;
  }

  /// Calls `take` with the entry of `key`. False if there is none.
  template <class Take>
  bool find(std::string_view key, Take take) {
    successor_.assign(key).push_back('\0');
    return scan({.from = key, .before = successor_, .limit = 1}, take) != 0;
  }

  /// For the writer, which excludes all changes: the current version, with all of its log.
  const PartitionCache& current();

 private:
  /// A gap needs this many tombstones, and this many blocks of some run. A shorter one is as cheap
  /// to fetch as the two blocks around it.
  static constexpr std::size_t kMinGap = 4;

  RomePin pin_and_follow();
  void catch_up(const RomePin& pin);
  void copy(const KeyRange& keys, ScanCopy& into);
  void plan(const KeyRange& keys, std::size_t unseen, ScanCopy& into) const;
  void request_pieces(ScanCopy& into);
  void remember(const ScanCopy& copied, const ScanCopy::Streak& streak,
                const ScanCopy::Section& section);

  PartitionMemory& memory_;
  Fetcher fetcher_;
  PartitionCache cache_;
  std::unique_ptr<ScanCopy> spare_;
  std::string successor_;
};

}  // namespace farside::range
