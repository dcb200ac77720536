#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/entry.hpp"
#include "objects/stores/range/fetcher.hpp"
#include "objects/stores/range/layout.hpp"
#include "objects/stores/range/run.hpp"

namespace farside::range {

/// As much of a log as one reader has seen, with the newest entry of each key in order.
class SortedLog {
 public:
  explicit SortedLog(std::size_t capacity) { bytes_.reserve(capacity); }

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  /// Counts all tombstones, even those that a later entry hides.
  [[nodiscard]] std::size_t tombstones() const { return tombstones_; }
  [[nodiscard]] std::size_t tombstones_in(std::string_view from, std::string_view before) const;

  void clear();
  void extend(std::string_view tail);

  /// Appends the entries in `keys` to `out`. Tombstones do not count towards the limit.
  void copy(const KeyRange& keys, std::string& out) const;

 private:
  void insert(Entry entry);
  void merge_in();

  std::vector<char> bytes_;  ///< Never outgrows its capacity, so entries stay where they are.
  std::vector<Entry> sorted_;
  std::vector<Entry> fresh_;
  std::vector<Entry> spare_;
  std::size_t tombstones_ = 0;
};

/// Where a gap ends in one run.
struct GapEnd {
  std::string key;     ///< Empty if nothing is known of this run.
  RunPosition before;  ///< The position of the first entry that has this key or a later one.
};

/// The ends of a gap, by level. An older run's end is never before a newer one's, so a scan that
/// skips a tombstone also skips what it hides.
using Gap = std::array<GapEnd, kMaxLevels>;

/// The gaps that one reader has found: ranges of keys in which the runs hold only tombstones and
/// what those hide, such as the popped part of a queue. Its later scans skip them.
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

  /// Called when the runs of the first `levels` levels have been replaced.
  void forget(std::size_t levels);
  void clear() { by_start_.clear(); }

 private:
  std::map<std::string, Gap, std::less<>> by_start_;
};

/// What one thread remembers of a partition: a version's manifest, the indexes and gaps of its
/// runs, and the start of its log.
class PartitionCache {
 public:
  explicit PartitionCache(const PartitionMemory& memory);

  /// Moves to the pinned version, with none of its log, and completes the pin. That takes no round
  /// trip if the version is the same, one if `hints` are right, and else two. It fetches only the
  /// indexes of new runs.
  void follow(RomePin& pin, const Hints& hints, Fetcher& fetcher);

  /// Asks for the rest of the pinned log. Call `add_tail` once the fetcher has finished.
  void request_tail(const RomePin& pin, Fetcher& fetcher);
  void add_tail();

  [[nodiscard]] Word version() const { return version_; }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] std::span<const Index> indexes() const { return indexes_; }
  [[nodiscard]] const SortedLog& log() const { return log_; }
  [[nodiscard]] const Gaps& gaps() const { return gaps_; }
  [[nodiscard]] Gaps& gaps() { return gaps_; }

 private:
  struct FetchedIndex {
    RunLocation place = {};
    std::string index;
  };

  void request_index(std::size_t level, RunLocation place, FetchedIndex& into,
                     Fetcher& fetcher) const;

  const Levels& levels_;
  Word version_ = 0;
  Manifest manifest_ = {};
  std::vector<Index> indexes_;
  Gaps gaps_;
  SortedLog log_;
  std::string tail_;
};

}  // namespace farside::range
