#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "objects/stores/range/pages.hpp"

namespace farside::range {

/// One write to the next version's tree.
///
/// A node that outgrows a page is split, unless it is a leaf of one entry or has under four
/// children. Siblings that together fill no more than three quarters of a page are merged, and so
/// is an inner node with one child.
class Tree {
 public:
  /// A node on the way to a key.
  struct Step : LoadedNode {
    std::size_t at = 0;      ///< The offset of the key, or of the entry that leads to it.
    bool is_at_end = false;  ///< No entry comes after that.
  };

  /// Buffers that a thread reuses from one write to the next.
  struct Scratch {
    std::vector<Step> path;  ///< By level; the leaf is first.
    std::string links;
  };

  /// Looks `key` up, and changes nothing.
  Tree(Pages& pages, Root& root, Scratch& scratch, std::string_view key);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree();

  /// The size of the key's entry, or 0 if it is absent.
  [[nodiscard]] std::size_t found_bytes() const { return found_bytes_; }

  /// Makes `entry` the key's entry, or with a tombstone removes that. Call it at most once.
  void apply(Entry entry);

 private:
  /// Consecutive entries of an inner node, by their offsets.
  struct Children {
    std::string& parent;
    std::size_t from;
    std::size_t to;

    static Children one_of(std::string& parent, std::size_t at) {
      return {parent, at, at + Entry(&parent[at]).size()};
    }
  };

  [[nodiscard]] bool are_worth_merging(std::size_t size, std::size_t other) const {
    return size + other <= pages_.room() * 3 / 4;
  }

  std::string take(Entry child);
  void merge_siblings(std::size_t level, std::string& node, Children& replaced);
  void join(std::size_t level, std::string& left, std::string_view right);
  std::string_view save(std::size_t level, std::string_view node, bool is_at_end);
  void save_pieces(std::size_t level, std::string_view node, bool is_at_end);
  void save_root(std::size_t level, Step& top);

  Pages& pages_;
  Root& root_;
  Scratch& scratch_;
  std::size_t found_bytes_ = 0;
};

}  // namespace farside::range
