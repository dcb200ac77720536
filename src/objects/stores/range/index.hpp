#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "objects/stores/range/fetcher.hpp"

namespace farside::range {

/// A leaf, and the keys that belong to it.
struct Leaf {
  Link link;
  std::string_view from;
  Bound before;
};

/// One thread's copies of the inner nodes that its reads have passed through. A copy is checked
/// against the link in its parent at each use, so a new version costs only the nodes that it
/// changed.
class Index {
 public:
  Index(const PageFormat& format, Fetcher& fetcher) : format_(format), fetcher_(fetcher) {}

  /// Moves to the pinned version, and completes the pin. That takes a round trip.
  void start_version(RomePin& pin);

  /// Calls `visit` with the leaf of `key` and each later one, until it returns false. The version
  /// must be pinned. Each inner node that has to be fetched takes a round trip.
  template <class Visit>
  void walk_from(std::string_view key, Visit visit) {
    if (root_.height == 0) {
      visit(Leaf{root_.link, {}, {}});
    } else {
      walk(follow(root_.link, root_.height, top_), root_.height, key, {}, visit);
    }
  }

 private:
  struct Inner {
    Link link;
    std::string bytes;
    std::vector<Entry> entries;
    std::vector<std::unique_ptr<Inner>>
        children;  ///< Of any age, or null. None if they are leaves.

    /// The index of the last entry whose key is not after `key`, or else 0.
    [[nodiscard]] std::size_t child_for(std::string_view key) const;
  };

  template <class Visit>
  bool walk(Inner& node, std::size_t level, std::string_view key, const Bound& end, Visit& visit) {
    for (std::size_t index = node.child_for(key); index < node.entries.size(); ++index) {
      const Entry child = node.entries[index];
      const Link link = Link::in(child);
      const Bound before = index + 1 < node.entries.size() ? node.entries[index + 1].key() : end;
      if (level == 1 ? !visit(Leaf{link, child.key(), before})
                     : !walk(follow(link, level - 1, node.children[index]), level - 1, key, before,
                             visit)) {
        return false;
      }
    }
    return true;
  }

  /// Makes `copy` the node that `link` names.
  Inner& follow(const Link& link, std::size_t level, std::unique_ptr<Inner>& copy);
  static void replace(std::unique_ptr<Inner>& copy, const Link& link, std::size_t level,
                      std::string bytes);

  const PageFormat& format_;
  Fetcher& fetcher_;
  Root root_;
  std::unique_ptr<Inner> top_;
};

}  // namespace farside::range
