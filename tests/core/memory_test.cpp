// Who holds memory, and for how long.

#include <array>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

TEST(Regions, StartZeroedOnACacheLineOrAStricterBoundary) {
  struct alignas(4096) Page {
    Word first;
  };
  run_nodes(1, [](Node& node) {
    const Region<char> odd(node, "odd", 3);
    const Region<char> next(node, "next", 3);
    const Region<Page> page(node, "page");
    EXPECT_TRUE(all_equal(next.local_span(), '\0'));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(next.local_span().view().data()) % 64, 0U);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(page.local_span().view().data()) % 4096, 0U);
    EXPECT_EQ(node.read(page.on(0)).first, 0U);
  });
}

TEST(Regions, DisjointSubsetsShareANameAndNeedNoOtherNode) {
  run_nodes(3, [](Node& node) {
    const Ranks group = node.rank() == 1 ? Ranks{1} : Ranks{2, 0};
    const Region<Word> word(node, "word", group.size(), {.participants = group});
    node.put(word.on(2 - node.rank()), group.size());
    await_value(node, word.local(), group.size());
    EXPECT_EQ(word.is_host(1), node.rank() == 1);
  });
}

TEST(Regions, AHostThatHasFinishedStillServesItsUsers) {
  std::atomic<bool> host_is_done = false;
  run_nodes(2, [&](Node& node) {
    std::optional<Region<Word>> table(std::in_place, node, "table", 4, RegionOptions{.hosts = {0}});
    if (node.rank() == 0) {
      table->local(3).store(42);
      table.reset();
      host_is_done = true;
      return;
    }
    node.await([&] { return host_is_done.load(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    EXPECT_EQ(node.fetch_add(table->on(0, 3), 1), 42U);
    node.spawn([&] { EXPECT_EQ(node.read(table->on(0, 3)), 43U); });  // on a new connection
    EXPECT_TRUE(refuses([&] { (void)table->local(); }, {"table", "rank 1", "host"}));
  });
}

TEST(Regions, ThreadsBuildDifferentNamesInAnyOrder) {
  run_nodes(2, [](Node& node) {
    const auto exchange = [&](Word id) {
      const Region<Word> word(node, "word" + std::to_string(id));
      node.put(word.on(next_rank(node)), id + 1);
      await_value(node, word.local(), id + 1);
    };
    const Thread other = node.spawn([&] { exchange(static_cast<Word>(next_rank(node))); });
    exchange(static_cast<Word>(node.rank()));
  });
}

TEST(Regions, ANameIsFreeAtOnceAndALatePutNeverLandsInItsSuccessor) {
  run_nodes(3, [](Node& node) {
    CoreBarrier barrier(node);
    const std::array<Word, 2> junk = {1, 1};
    for (int round = 0; round < scaled(200); ++round) {
      const Region<Word> scratch(node, "scratch", 2 + static_cast<Word>(round % 2));
      EXPECT_TRUE(all_equal(scratch.local_span(), Word{0}));
      barrier.sync();
      node.put(scratch.span_on(next_rank(node)), junk);  // still in flight when both let go
    }
  });
}

TEST(Regions, MemoryIsKeptWhileAPeerHoldsIt) {
  run_nodes(2, [](Node& node) {
    CoreBarrier barrier(node);
    std::optional<Region<Word>> old(std::in_place, node, "old");
    if (node.rank() == 0) old.reset();
    barrier.sync();
    const Region<Word> fresh(node, "fresh");
    if (old) node.put(old->on(0), 1);
    barrier.sync();
    EXPECT_EQ(fresh.local().load(), 0U);
  });
}

TEST(Buffers, AnAbandonedGetNeverLandsInANewBuffer) {
  run_nodes(2, [](Node& node) {
    const Region<Word> ones(node, "ones", 64);
    CoreBarrier barrier(node);
    for (Word& word : ones.local_span().view()) word = 1;
    barrier.sync();
    for (int round = 0; round < scaled(1000); ++round) {
      node.get(Buffer<Word>(node, 64).local_span(), ones.span_on(next_rank(node)));
      const Buffer<Word> fresh(node, 64);
      node.global_fence();
      ASSERT_TRUE(all_equal(fresh.local_span(), Word{0}));
    }
  });
}

TEST(Buffers, ExistingMemoryIsASourceAndATarget) {
  run_nodes(2, [](Node& node) {
    const Region<Word> far(node, "far", 2);
    std::vector<Word> mine = {5, 6, 0, 0};
    {
      Buffer<Word> registered(node, mine);
      const Buffer<Word> moved = std::move(registered);
      node.put(far.span_on(next_rank(node)), moved.local_span().subspan(0, 2));
      node.get(moved.local_span().subspan(2, 2), far.span_on(next_rank(node)));
    }  // a global fence
    EXPECT_EQ(mine, (std::vector<Word>{5, 6, 5, 6}));
  });
}

TEST(Buffers, EmptyOnesWork) {
  run_nodes(1, [](Node& node) {
    const Region<Word> far(node, "far");
    const Buffer<Word> owned(node, 0);
    const Buffer<Word> borrowed(node, std::span<Word>());
    node.wait(node.put(far.span_on(0), owned.local_span()));
    node.wait(node.put(far.span_on(0), borrowed.local_span()));
    EXPECT_EQ(node.read(far.on(0)), 0U);
  });
}

}  // namespace
}  // namespace farside::testing
