// The writer's tree and pages: their shape, what one write costs, and what becomes of memory.

#include "objects/stores/range/tree.hpp"

#include <map>
#include <random>
#include <set>

#include "entries.hpp"
#include "support/seeds.hpp"

namespace farside::testing::ranges {
namespace {

using Model = std::map<std::string, std::string>;

/// A partition's writer without its log, and a std::map that is given the same writes.
class AuditedTree {
 public:
  /// A version that a reader has stalled in.
  struct Stall {
    RomePin pin;
    range::Root root;
    Model model;
  };

  AuditedTree(Node& node, const RangeOptions& options)
      : object_(node, "tree", "Tree"),
        memory_(object_, "partition", 0, options, Where::current()),
        versions_(node, options.versions) {}

  [[nodiscard]] const range::Pages::State& state() const { return state_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] bool can_write() { return pages_.can_write(); }

  void write(const std::string& key, const std::optional<std::string>& value) {
    std::string entry;
    range::Entry::encode(entry, key, value);
    range::Tree tree(pages_, root_, scratch_, key);
    ASSERT_EQ(tree.found_bytes() != 0, model_.erase(key) == 1);
    if (value) model_[key] = *value;
    if (value || tree.found_bytes() != 0) tree.apply(range::Entry(entry.data()));
  }

  void compact() {
    memory_.rome.compact({});
    pages_.start_version();
  }

  /// Writes all of `count` keys in a scattered order, and compacts now and then.
  void write_all(std::size_t count, const std::optional<std::string>& value) {
    for (std::size_t index = 0; index < count; ++index) {
      write(padded(index * 7919 % count), value);
      if (index % 16 == 0) compact();
    }
  }

  Stall stall() {
    compact();
    return {memory_.rome.pin(), root_, model_};
  }

  void audit() { EXPECT_EQ(audit(root_, model_), state_.tree_pages) << "pages have leaked"; }

  /// Returns the number of pages.
  std::size_t audit(const range::Root& root, const Model& expected) {
    Entries entries;
    std::set<range::PageNumber> pages;
    collect(root.link, root.height, entries, pages);
    EXPECT_TRUE(entries == Entries(expected.begin(), expected.end()));
    return pages.size();
  }

 private:
  void collect(const range::Link& link, std::size_t level, Entries& entries,
               std::set<range::PageNumber>& pages) {
    range::LoadedNode node;
    pages_.load(link, node);
    for (const range::PageNumber page : node.pages) EXPECT_TRUE(pages.insert(page).second);
    std::size_t count = 0;
    std::size_t sibling = pages_.room();
    for (range::Cursor cursor(node.bytes); !cursor.is_done(); cursor.next(), ++count) {
      const range::Entry entry = cursor.entry();
      if (level == 0) {
        entries.emplace_back(entry.key(), entry.value());
        EXPECT_LE(entry.size(), link.longest_entry);
        continue;
      }
      const range::Link child = range::Link::in(entry);
      const std::size_t first = entries.size();
      collect(child, level - 1, entries, pages);
      EXPECT_EQ(entries.at(first).first, entry.key());
      if (level == 1) {
        EXPECT_GT(std::exchange(sibling, child.size) + child.size, pages_.room() / 4);
      }
    }
    EXPECT_EQ(link.entries, level == 0 ? count : 0);
    EXPECT_TRUE(link.size <= pages_.room() || count < (level == 0 ? 2 : 4));
  }

  Object object_;
  range::PartitionMemory memory_;
  Buffer<range::Pages::Version> versions_;
  range::Pages::State state_ = {};
  range::Pages pages_{memory_, state_, versions_.local_span()};
  range::Root root_;
  range::Tree::Scratch scratch_;
  Model model_;
};

/// Some keys and values are longer than a page.
void write_at_random(AuditedTree& tree, std::mt19937_64& random, bool is_growing) {
  const std::size_t number = random() % 500;
  const std::string key = padded(number) + std::string(number % 16 == 0 ? number : 0, 'k');
  const std::size_t longest = random() % 32 == 0 ? 3000 : 30;
  std::string value = std::to_string(random());
  value.resize(random() % longest, value.back());
  const bool erases = random() % 16 < (is_growing ? 2 : 15);
  tree.write(key, erases ? std::nullopt : std::optional(value));
  if (random() % 20 == 0) tree.compact();
}

TEST(RangeTree, KeepsItsShapeAndEveryPinnedVersionUnderRandomWrites) {
  run_nodes(1, [](Node& node) {
    for (Word seed = 0; seed < seeds(8) && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      std::mt19937_64 random(seed);
      AuditedTree tree(node, {.bytes_per_partition = 1 << 20, .index_spacing = 1 + seed % 4 * 5});
      std::array<std::optional<AuditedTree::Stall>, 3> stalls;
      for (int round = 0; round < 32 && !HasFailure(); ++round) {
        for (int step = 0; step < 200; ++step) write_at_random(tree, random, round / 8 % 2 == 0);
        tree.audit();
        std::optional<AuditedTree::Stall>& stall = stalls.at(random() % stalls.size());
        if (stall) tree.audit(stall->root, stall->model);
        stall = tree.stall();
      }
      while (!tree.model().empty()) tree.write(std::string(tree.model().begin()->first), {});
      EXPECT_EQ(tree.state().tree_pages, 0U);
    }
  });
}

TEST(RangeTree, AWriteCopiesOnePathAndAscendingKeysFillTheirPages) {
  run_nodes(1, [](Node& node) {
    AuditedTree tree(node, {.index_spacing = 16});
    for (std::size_t number = 0; number < 2000; ++number)
      tree.write(padded(number), std::string(26, 'v'));
    const std::size_t pages = tree.state().highest;
    EXPECT_LT(pages, 2000 / 12 * 115 / 100);  // twelve entries fit
    const AuditedTree::Stall stall = tree.stall();
    tree.write(padded(1000), std::string(26, 'w'));
    EXPECT_EQ(tree.state().highest - pages, stall.root.height + 1);
  });
}

TEST(RangeTree, ErasedRoomServesValuesOfAnySize) {
  run_nodes(1, [](Node& node) {
    AuditedTree tree(node, {});
    tree.write_all(2000, std::string(500, 'v'));
    const std::size_t pages = tree.state().highest;
    EXPECT_LT(pages * kPageBytes, 2 * 2000 * 500);
    tree.write_all(2000, {});
    tree.write_all(20, std::string(50'000, 'v'));
    tree.write_all(20, {});
    tree.write_all(2000, std::string(500, 'v'));
    EXPECT_LT(tree.state().highest, pages * 5 / 4);
  });
}

TEST(RangeTree, AStalledReaderKeepsOnlyItsOwnVersion) {
  run_nodes(1, [](Node& node) {
    AuditedTree tree(node, {.index_spacing = 16});
    tree.write_all(1000, "first");
    const std::size_t pages = tree.state().highest;
    const AuditedTree::Stall stall = tree.stall();
    for (int round = 0; round < 5; ++round) tree.write_all(1000, "later");
    EXPECT_LE(tree.state().highest, 2 * pages);
    tree.audit(stall.root, stall.model);
  });
}

TEST(RangeTree, TooManyStalledReadersStopWritesBeforeThePagesRunOut) {
  run_nodes(1, [](Node& node) {
    AuditedTree tree(node, {.bytes_per_partition = 20'000, .stalled_readers = 2});
    std::vector<AuditedTree::Stall> stalls;
    while (tree.can_write() && stalls.size() < 30) {
      tree.write("key", std::string(19'000, static_cast<char>(stalls.size())));
      stalls.push_back(tree.stall());
    }
    EXPECT_THAT(stalls.size(), ::testing::AllOf(::testing::Gt(3U), ::testing::Lt(30U)));
    for (const AuditedTree::Stall& stall : stalls) tree.audit(stall.root, stall.model);
    stalls.erase(stalls.begin() + 2, stalls.end());
    EXPECT_TRUE(tree.can_write());
  });
}

}  // namespace
}  // namespace farside::testing::ranges
