#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "objects/stores/range/layout.hpp"

namespace farside::range {

/// A private copy of a node, and where it came from.
struct LoadedNode {
  Link link;
  std::string bytes;
  std::vector<PageNumber> pages;
};

/// The writer's use of a partition's pages: it stores nodes, and reuses a page once no version in
/// use has it. So a stalled reader keeps only the pages of its own version.
///
/// A page that the next version drops waits in the list of the current one. When a version goes out
/// of use, its whole list becomes candidates. Each of those is examined only when a page is wanted,
/// and is then either reused or moved to the list of an older version that has it.
class Pages {
 public:
  /// A version that may be in use.
  struct Version {
    Word number;
    PageNumber tree_pages;
    PageNumber first;  ///< Of its list.
    PageNumber last;
    PageNumber unused;
  };

  /// What lasts from one write to the next. It starts as zeroes.
  struct State {
    Version current;
    PageNumber tree_pages;  ///< Those of the next version.
    PageNumber highest;     ///< No later page has ever been used.
    PageNumber candidates;  ///< The first of that list.
    std::uint32_t old_versions;
  };

  /// `old` holds the versions before the current one, oldest first.
  Pages(PartitionMemory& memory, State& state, LocalSpan<Version> old)
      : memory_(memory), state_(state), old_(old) {}

  [[nodiscard]] std::size_t room() const { return memory_.format.room(); }

  /// False if readers pin so many pages that a write might run out of them.
  [[nodiscard]] bool can_write();

  void load(const Link& link, LoadedNode& into) const;

  /// Gives the next version a node. If it has just dropped one of its own, that page is reused.
  [[nodiscard]] Link save(std::string_view node);
  void drop(const LoadedNode& node);

  /// The next version has become the current one.
  void start_version();

 private:
  [[nodiscard]] Word next_version() const { return state_.current.number + 1; }
  [[nodiscard]] Local<PageHeader> header(PageNumber page) const {
    return Local<PageHeader>(memory_.pages.local(memory_.format.header_at(page)).place());
  }

  PageNumber save_page(std::string_view contents);
  PageNumber allocate();
  bool keep_if_in_use(PageNumber page, const PageHeader& life);
  void add(Version& version, PageNumber page, Word birth, Word death);
  void release_versions();

  PartitionMemory& memory_;
  State& state_;
  LocalSpan<Version> old_;
};

}  // namespace farside::range
