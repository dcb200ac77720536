#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/objects/range_store.hpp"
#include "objects/stores/range/entry.hpp"

namespace farside::range {

/// As much of a version's log as one reader has seen, with the newest entry of each key in order.
class SortedLog {
 public:
  /// What the log does to the tree's entries in a range of keys.
  struct Erased {
    std::size_t at_most = 0;   ///< The keys that are erased now.
    std::size_t at_least = 0;  ///< The keys that the tree is sure to have, and that the log hides.
  };

  explicit SortedLog(std::size_t capacity) { bytes_.reserve(capacity); }

  void clear();

  [[nodiscard]] std::size_t size() const { return size_; }
  /// Counts all tombstones, even those that a later entry hides.
  [[nodiscard]] std::size_t tombstones() const { return tombstones_; }

  /// Room for the rest of a log of `size` bytes. Call `add_tail` once it has been filled.
  [[nodiscard]] std::span<std::byte> tail_up_to(std::size_t size);
  void add_tail();

  [[nodiscard]] Erased erased_in(std::string_view from, const Bound& before) const;

  /// Appends the entries in `keys` to `out`. Tombstones do not count towards the limit.
  void copy(const KeyRange& keys, std::string& out) const;

 private:
  struct Newest {
    Entry entry;
    bool is_in_tree;  ///< The key's first entry is a tombstone, and only present keys are erased.
  };

  struct Precedes {
    bool operator()(std::string_view a, std::string_view b) const { return precedes(a, b); }
  };

  std::vector<char> bytes_;  ///< Never outgrows its capacity, so entries stay where they are.
  std::size_t size_ = 0;
  std::size_t tombstones_ = 0;
  std::map<std::string_view, Newest, Precedes> by_key_;
};

}  // namespace farside::range
