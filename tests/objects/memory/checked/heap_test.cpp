#include "check/instrumentation.hpp"
#include "objects/memory/checked/heap_races.hpp"
#include "objects/memory/heap/arenas.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing::heap_races {
namespace {

using checker::Ordering;

constexpr std::size_t kGranule = Heap::kGranuleBytes;

/// Null if there is no room.
Remote<std::byte> try_allocate(Heap& heap, std::size_t granules) {
  try {
    return heap.allocate_array<std::byte>((granules - 1) * kGranule + 1).start();
  } catch (const HeapFullError&) {
    return {};
  }
}

TEST(CheckedHeap, NoBlockIsHandedOutTwice) {
  const Outcomes outcomes = verify(3, [](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = 2 * kGranule, .hosts = {0}});
    Barrier filled(node, "filled");
    Remote<Rank> mine;
    try {
      mine = heap.allocate(node.rank());
    } catch (const HeapFullError&) {
      observe("refused", static_cast<Word>(node.rank()));
    }
    filled.arrive_and_wait();
    if (mine) expect(node.read(mine) == node.rank(), "nobody else got this block");
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"refused", 0}}, {{"refused", 1}}, {{"refused", 2}}}));
}

/// Two granules are free, one in each word of the map.
TEST(CheckedHeap, AClaimAcrossWordsIsAllOrNothing) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = 66 * kGranule, .hosts = {0}});
    Barrier next(node, "next");
    if (node.rank() == 1) {
      expect(bool(try_allocate(heap, 63)));
      const Remote<std::byte> gap = try_allocate(heap, 2);
      expect(bool(try_allocate(heap, 1)));
      heap.free(gap);
    }
    next.arrive_and_wait();
    const bool won = bool(try_allocate(heap, node.rank() == 0 ? 2 : 1));
    observe(node.rank() == 0 ? "pair" : "single", won ? 1 : 0);
    next.arrive_and_wait();
    if (node.rank() == 0) expect(heap.free_bytes(0) == (won ? 0 : kGranule), "nothing is lost");
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"pair", 1}, {"single", 0}}, {{"pair", 0}, {"single", 1}}}));
}

TEST(CheckedHeap, OfTwoRacingFreesOrRetiresOneIsRefused) {
  for (const int frees : {0, 1, 2}) {
    const Outcomes outcomes = verify(2, [frees](Node& node) {
      OneBlock world(node);
      const Remote<Word> block = node.read(world.link);
      {
        Heap::Guard guard(world.heap);
        if (node.rank() == 0) expect(guard.protect(world.link) == block);
        world.next.arrive_and_wait();
        try {
          node.rank() < frees ? world.heap.free(block) : world.heap.retire(block);
        } catch (const UsageError&) {
          observe("refused", static_cast<Word>(node.rank()));
        }
      }
      world.next.arrive_and_wait();
      if (node.rank() == 0) expect(world.reuse() && !world.reuse(), "it is free once");
    });
    EXPECT_EQ(outcomes, (Outcomes{{{"refused", 0}}, {{"refused", 1}}}));
  }
}

TEST(CheckedHeap, OfTwoReadersThatLeaveOneFreesTheBlock) {
  verify(3, [](Node& node) {
    OneBlock world(node);
    if (node.rank() == 0) {
      world.heap.retire(world.unlink());
    } else {
      Heap::Guard guard(world.heap);
      guard.release(guard.protect(world.link));
    }
    world.next.arrive_and_wait();
    if (node.rank() == 0) expect(world.reuse() && !world.reuse(), "it is free once");
  });
}

TEST(CheckedHeap, ABlockThatComesBackToItsLinkIsProtected) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    OneBlock world(node);
    if (node.rank() == 0) {
      world.heap.retire(world.unlink());
      node.put(world.link, world.reuse());
      return;
    }
    Heap::Guard guard(world.heap);
    const Remote<Word> block = guard.protect(world.link);
    const Word value = block ? node.read(block) : 0;
    if (block) expect(node.read(block) == value, "it stays as it was");
    observe("value", value);
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"value", 0}}, {{"value", kOld}}, {{"value", kNew}}}));
}

struct Cell {
  Word value;
  Remote<Cell> next;
};

enum class Mistake : std::uint8_t { kNone, kDoesNotMark };

/// Node 1 walks a list of two cells, one on each node, while node 0 pops both and reuses them.
void walk_while_popping(Node& node, Mistake mistake) {
  Heap heap(node, "heap", {.bytes_per_host = kGranule});
  const Region<Remote<Cell>> head(node, "head");
  Barrier built(node, "built");
  if (node.rank() == 0) {
    node.put(head.on(0), heap.allocate_on(1, Cell{kOld, heap.allocate_on(0, Cell{kOld, {}})}));
  }
  built.arrive_and_wait();

  if (node.rank() == 1) {
    Heap::Guard guard(heap);
    Word length = 0;
    for (Remote<Cell> cell = guard.protect(head.on(0)); cell && !is_marked(cell); ++length) {
      expect(node.read(cell.member(&Cell::value)) == kOld, "no recycled cell is followed");
      cell = guard.protect(cell.member(&Cell::next));
    }
    return observe("length", length);
  }
  for (Remote<Cell> cell = node.read(head.on(0)); cell;) {
    const Remote<Cell> next = node.read(cell.member(&Cell::next));
    if (mistake != Mistake::kDoesNotMark) {
      heap.compare_swap(cell.member(&Cell::next), next, marked(next));
    }
    heap.compare_swap(head.on(0), cell, next);
    heap.free(cell);
    if (heap.free_bytes(cell.rank()) != 0) expect(heap.allocate_on(cell.rank(), kNew).pack() != 0);
    cell = next;
  }
}

/// By an `expect`, or by the heap's own error for a link to a free block.
void expect_caught(const Body& body) {
  const CheckReport report = check({.nodes = 2}, body);
  if (!report.violation) FAIL() << "no violation in " << report.executions << " executions";
  const std::string& message = report.violation->message;
  EXPECT_TRUE(report.violation->kind == Violation::Kind::kExpectation ||
              message.find("already freed") != std::string::npos)
      << message;
}

TEST(CheckedHeap, ATraversalNeverSeesARecycledBlock) {
  EXPECT_EQ(verify(2, [](Node& node) { walk_while_popping(node, Mistake::kNone); }),
            (Outcomes{{{"length", 0}}, {{"length", 1}}, {{"length", 2}}}));
}

TEST(CheckedHeap, UnlinkingWithoutAMarkIsCaught) {
  expect_caught([](Node& node) { walk_while_popping(node, Mistake::kDoesNotMark); });
}

TEST(CheckedHeap, NothingInFlightReachesAReusedBlock) {
  EXPECT_EQ(verify(2, a_reader_leaves_without_waiting),
            (Outcomes{{{"reused", 0}}, {{"reused", 1}}}));
}

/// Node 1 takes one granule in the middle of the three words that node 0 claims.
void two_claim_several_words(Node& node) {
  const Object object(node, "pool", "Pool");
  const allocator::Pool pool(object, 3 * 64, {0}, Where::current());
  allocator::Allocator allocator(pool, 0);
  Barrier next(node, "next");
  const bool won = allocator.take_piece(node.rank() == 0 ? allocator::Extent{0, 3 * 64}
                                                         : allocator::Extent{100, 1});
  next.arrive_and_wait();
  const Word edge = node.read(pool.bitmap(0)[0]);
  expect(edge == (won == (node.rank() == 0) ? ~Word{0} : 0), "one wins, and the other has nothing");
}

TEST(CheckedHeap, EachFenceIsNeeded) {
  const auto needs = [](const Body& race, Ordering fence, std::string_view file) {
    SCOPED_TRACE(file);
    verify(2, race);
    const checker::FenceMutation mutation([&](Ordering call, Where where) {
      return call == fence && std::string_view(where.file_name()).ends_with(file);
    });
    expect_caught(race);
  };
  needs(a_reader_leaves_without_waiting, Ordering::kRemoteFence, "heap/block.cpp");
  needs(a_reader_comes_after_the_retire, Ordering::kGlobalFence, "heap/block.cpp");
  needs(a_node_hears_of_free_room, Ordering::kGlobalFence, "heap/arena.cpp");
  needs(a_node_hears_of_a_mark, Ordering::kGlobalFence, "heap/heap.cpp");
  needs(two_claim_several_words, Ordering::kWait, "allocator/free_map.cpp");
}

/// Frees a pointer again after `reuses` other blocks have come and gone.
CheckReport check_stale_free(std::size_t granules, int reuses) {
  return check({.nodes = 1}, [=](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = granules * kGranule});
    const Remote<Word> stale = heap.allocate(kOld);
    heap.free(stale);
    for (int i = 0; i < reuses; ++i) heap.free(heap.allocate(kNew));
    expect(bool(heap.allocate(kNew)));
    heap.free(stale);
  });
}

TEST(CheckedHeap, AStaleFreeIsCaughtAfterTheTagsHaveRunOut) {
  for (const int reuses : {0, 255}) {
    const CheckReport report = check_stale_free(4096, reuses);
    if (!report.violation) FAIL() << "missed after " << reuses << ": " << report.cut_short;
    EXPECT_NE(report.violation->message.find("already freed"), std::string::npos);
  }
  EXPECT_NE(check_stale_free(1, 255).verdict, Verdict::kVerified) << "its pointers must repeat";
}

/// The map has two pages. A search that records the second as full races a free in it.
TEST(CheckedHeap, APageSummaryHidesNoRoom) {
  verify(2, [](Node& node) {
    const Object object(node, "pool", "Pool");
    const allocator::Pool pool(object, 512 * 64 + 1, {0}, Where::current());
    allocator::Allocator allocator(pool, 0);
    const allocator::Extent last = {512 * 64, 1};
    const auto is_free = [&] {
      bool found = false;
      allocator.search({.from_word = last.first_word()},
                       [&](allocator::Extent) { return found = true; });
      return found;
    };
    Barrier next(node, "next");
    if (node.rank() == 0) expect(allocator.take_piece(last));
    next.arrive_and_wait();
    node.rank() == 0 ? allocator.release(last) : static_cast<void>(is_free());
    next.arrive_and_wait();
    expect(is_free());
  });
}

/// Node 2 stands for a dead reader of a retired block, which node 1 still guards. Node 1 hands its
/// pin over to another and leaves, while node 0 recovers and tries to reuse the block.
TEST(CheckedHeap, ARecoveryDropsOnlyThePinsOfTheDead) {
  const Outcomes outcomes = verify_recovery(3, [](Node& node) {
    const Object object(node, "heap", "Heap");
    heaps::Arenas arenas(object, {.bytes_per_host = kGranule, .hosts = {0}}, Where::current());
    heaps::Arena& arena = arenas.on(0);
    const Region<Remote<Word>> link(node, "link");
    Barrier next(node, "next");
    const auto allocate = [&](Word value) {
      return Remote<Word>::unpack(arena.allocate(sizeof value, &value).pack());
    };
    if (node.rank() == 0) node.put(link.on(1), allocate(kOld));
    next.arrive_and_wait();
    heaps::Pin first;
    if (node.rank() != 0) expect(arena.pin(0, first).granules == 1);
    next.arrive_and_wait();
    if (node.rank() == 0) expect(arena.retire({}, 1).is_live({}));
    next.arrive_and_wait();

    bool is_reused = false;
    if (node.rank() == 1) {
      heaps::Pin second;
      expect(arena.pin(0, second).granules == 1);
      arena.unpin(0, first);
      expect(node.read(link.local().load()) == kOld, "a living pin holds");
      arena.unpin(0, second);
    } else if (node.rank() == 0) {
      arena.recover({2});
      is_reused = bool(allocate(kNew));
      observe("reused", is_reused ? 1 : 0);
    }
    next.arrive_and_wait();
    if (node.rank() != 0) return;
    if (!is_reused) expect(arena.recover({2}) && allocate(kNew), "the next recovery frees it");
    expect(!allocate(kNew) && arena.state(0).pins == 0, "it was free once");
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"reused", 0}}, {{"reused", 1}}}));
}

TEST(CheckedHeap, DefaultsAreCheckableAndANewBlockHasLanded) {
  verify(3, [](Node& node) {
    Heap heap(node, "heap");
    const Region<Remote<Word>> inbox(node, "inbox");
    if (node.rank() == 0) node.put(inbox.on(2), heap.allocate_on(1, kNew));
    if (node.rank() == 1) heap.free(heap.allocate_array<Word>(1100).start());
    if (node.rank() != 2) return;
    node.await([&] { return bool(inbox.local().load()); });
    expect(node.read(inbox.local().load()) == kNew);
    heap.retire(inbox.local().load());
  });
}

}  // namespace
}  // namespace farside::testing::heap_races
