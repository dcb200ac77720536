#pragma once

// A partition is a copy-on-write B+ tree (Rodeh, 2008) on one Rome. A version's base is the root of
// a tree that never changes, and its log holds the writes since; an erase appends a tombstone.
//
// Each write also goes into the next version's tree, which only the writer sees and which shares
// all unchanged nodes with the current one. So a compaction only has to publish a root, and no
// write does more than rewrite one path.
//
// A node is entries in ascending order. In an inner node, an entry has the first key of a child and
// a link to it. Nodes lie in pages of one size, so memory never fragments.

#include <cstdint>
#include <string>

#include "farside/detail/prefetch.hpp"
#include "farside/objects/range_store.hpp"
#include "farside/objects/rome.hpp"
#include "farside/region.hpp"
#include "objects/stores/range/entry.hpp"

namespace farside::range {

/// From 1; 0 means none.
using PageNumber = std::uint32_t;

/// Names a node. Equal links in any two versions lead to the same bytes. All zeroes is an empty
/// leaf.
struct Link {
  Word birth = 0;  ///< The first version that has the node.
  PageNumber page = 0;
  std::uint32_t size = 0;
  // Only of a leaf:
  std::uint32_t entries = 0;
  std::uint32_t longest_entry = 0;

  static Link in(Entry entry) { return unaligned<Link>(entry.value().data()); }

  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(this), sizeof(Link)};
  }

  friend bool operator==(const Link&, const Link&) = default;
};

/// The start of a version's base. A copy of the root follows if it is an inner node that fits in a
/// page, which saves readers a round trip.
struct Root {
  Link link;
  Word height = 0;  ///< 0 if the root is a leaf.
};

/// The start of a page. Only the writer uses it, once the next version no longer has the page.
struct PageHeader {
  Word birth;
  Word death;  ///< The first version that lacks the page.
  Word next;   ///< In its list.
};

/// How nodes lie in pages. One that is too long for a page is *folded* until it fits: as many whole
/// pages as it has are cut from its end, and their numbers take their place.
class PageFormat {
 public:
  explicit PageFormat(std::size_t index_spacing)
      : page_bytes_(std::max<std::size_t>(32 * index_spacing, 96)) {}

  [[nodiscard]] std::size_t page_bytes() const { return page_bytes_; }
  /// The bytes of a node that one page holds.
  [[nodiscard]] std::size_t room() const { return page_bytes_ - sizeof(PageHeader); }
  [[nodiscard]] std::size_t base_bytes() const { return sizeof(Root) + room(); }
  [[nodiscard]] bool is_in_base(const Root& root) const {
    return root.height > 0 && root.link.size <= room();
  }

  [[nodiscard]] std::size_t header_at(PageNumber page) const { return (page - 1) * page_bytes_; }
  [[nodiscard]] std::size_t contents_at(PageNumber page) const {
    return header_at(page) + sizeof(PageHeader);
  }

  /// Calls `copy(page, bytes)` for each page that one round of reading a node into `to` takes.
  /// Round 0 reads the linked page, and each later one undoes a fold. True if there is a further
  /// round.
  template <class Copy>
  bool read_round(const Link& link, std::size_t round, char* to, Copy copy) const {
    std::size_t folds = 0;
    while (folded(link.size, folds) > room()) ++folds;
    if (round > folds || link.size == 0) return false;
    const std::size_t size = folded(link.size, folds - round);
    if (round == 0) {
      copy(link.page, writable(to, size));
    } else {
      char* const cut = to + size % room();
      for (std::size_t index = size / room(); index-- > 0;) {  // pages overwrite later numbers
        copy(unaligned<PageNumber>(cut + index * sizeof(PageNumber)),
             writable(cut + index * room(), room()));
      }
    }
    return round < folds;
  }

 private:
  [[nodiscard]] std::size_t folded(std::size_t size, std::size_t times) const {
    for (; times > 0; --times) size = size % room() + size / room() * sizeof(PageNumber);
    return size;
  }

  std::size_t page_bytes_;
};

/// How many pages a partition has addresses for.
struct PageBudget {
  PageBudget(const Node& node, const RangeOptions& options, const PageFormat& format);

  std::size_t before_write;  ///< A write may start if no more than these are in use.
  std::size_t total;
};

/// The network memory of one partition that readers use.
struct PartitionMemory {
  PartitionMemory(const Object& store, const std::string& part, Rank home,
                  const RangeOptions& options, Where where);

  [[nodiscard]] bool is_local() const { return host == node.rank(); }

  /// On the host: the first `size` bytes of a page's contents. Most pages are not in the cache, so
  /// this asks for all their lines at once.
  [[nodiscard]] LocalSpan<std::byte> contents(PageNumber page, std::size_t size) const {
    const LocalSpan<std::byte> bytes = pages.local_span().subspan(format.contents_at(page), size);
    for (std::size_t at = 0; at < size; at += 64) detail::prefetch_for_load(bytes, at);
    return bytes;
  }

  Node& node;
  Rank host;
  std::size_t log_bytes;
  PageFormat format;
  PageBudget budget;
  RawRome rome;  ///< Its log holds entries, and tombstones are marked.
  Region<std::byte> pages;
};

}  // namespace farside::range
