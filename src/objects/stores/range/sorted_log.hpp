#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/entry.hpp"

namespace farside::range {

/// As much of a log as one reader has seen, with the newest entry of each key in order.
class SortedLog {
 public:
  explicit SortedLog(std::size_t capacity) { bytes_.reserve(capacity); }

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  /// Those that a later entry hides included.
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

}  // namespace farside::range
