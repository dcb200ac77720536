#include "farside/objects/heap.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include "farside/objects/barrier.hpp"
#include "support/evictions.hpp"
#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

constexpr std::size_t kGranule = Heap::kGranuleBytes;

static_assert(sizeof(Remote<Word>) == 8 && Plain<Remote<Word>>);

/// Allocates words until the heap is full.
std::vector<Remote<Word>> exhaust(Heap& heap) {
  std::vector<Remote<Word>> blocks;
  EXPECT_THAT(thrown<HeapFullError>([&] {
                for (;;) blocks.push_back(heap.allocate(Word{blocks.size()}));
              }),
              HasSubstr("is full: no host has room for 8 bytes"));
  return blocks;
}

TEST(Heap, WhatOneNodeFreesServesAnotherForAnotherSize) {
  run_nodes(3, [](Node& node) {
    constexpr std::size_t kBlocks = 150;
    Heap heap(node, "heap", {.bytes_per_host = kBlocks * kGranule, .hosts = {0}});
    const Region<Remote<Word>> passed(node, "passed", kBlocks);
    Barrier next(node, "next");
    if (node.rank() == 1) node.put(passed.span_on(2), exhaust(heap));
    next.arrive_and_wait();
    for (std::size_t i = 0; node.rank() == 2 && i < kBlocks; ++i) {
      EXPECT_EQ(node.read(passed.local(i).load()), i);
      heap.free(passed.local(i).load());
    }
    next.arrive_and_wait();
    if (node.rank() != 0) return;
    std::vector<Word> words(kBlocks * kGranule / sizeof(Word), 1);
    node.read(std::span(words), heap.allocate_array<Word>(words.size()));
    EXPECT_THAT(words, ::testing::Each(0));
    EXPECT_EQ(heap.free_bytes(0), 0U);
  });
}

Word place_of(Remote<std::byte> block) { return block.pack() & ~detail::kTagMask; }

/// The heap may refuse a size only if no gap between the model's blocks holds it. Blocks take up to
/// `bytes / parts`.
void allocate_beside_a_model(Heap& heap, std::size_t bytes, std::size_t parts, int steps,
                             std::mt19937& random) {
  const Remote<std::byte> first = heap.allocate_array<std::byte>(bytes).start();
  heap.free(first);
  std::map<Word, Word> ends = {{place_of(first) + bytes, 0}, {0, place_of(first)}};
  std::map<Word, Remote<std::byte>> pointers;
  const auto widest_gap = [&] {
    Word widest = 0;
    for (auto at = ends.begin(); std::next(at) != ends.end(); ++at) {
      EXPECT_LE(at->second, std::next(at)->first) << "blocks overlap";
      widest = std::max(widest, std::next(at)->first - at->second);
    }
    return widest;
  };
  for (int step = 0; step < steps; ++step) {
    std::size_t size = 1 + random() % (random() % 4 == 0 ? 200 : bytes / parts);
    if (random() % 4 == 0) size = std::clamp<Word>(widest_gap() + random() % 2, 1, bytes / parts);
    if (ends.size() > 2 && random() % 5 < 2) {
      const auto victim = std::next(ends.begin(), 1 + random() % (ends.size() - 2));
      heap.free(pointers.at(victim->first));
      ends.erase(victim);
    } else if (size > widest_gap()) {
      EXPECT_THROW((void)heap.allocate_array<std::byte>(size), HeapFullError);
    } else {
      const Remote<std::byte> block = heap.allocate_array<std::byte>(size).start();
      const Word start = place_of(block);
      EXPECT_TRUE(ends.emplace(start, start + (size + kGranule - 1) / kGranule * kGranule).second);
      pointers[start] = block;
    }
  }
}

TEST(Heap, FindsRoomWheneverThereIsSome) {
  for (std::uint64_t seed = 0; seed < seeds(2); ++seed) {
    run_nodes(1, [seed](Node& node) {
      std::mt19937 random(seed);
      Heap small(node, "small", {.bytes_per_host = 700 * kGranule});
      allocate_beside_a_model(small, 700 * kGranule, 3, scaled(1500), random);
      Heap paged(node, "three pages of the map", {.bytes_per_host = 70'001 * kGranule});
      allocate_beside_a_model(paged, 70'001 * kGranule, 30, scaled(2000), random);
    });
  }
}

TEST(Heap, LastingBlocksAmongBriefOnesLeaveTheRestInOnePiece) {
  run_nodes(1, [](Node& node) {
    for (const std::size_t longest : {4096U, 30'000U}) {
      Heap heap(node, std::to_string(longest), {.bytes_per_host = 4 << 20});
      std::deque<Remote<char>> recent;
      std::mt19937 random(1);
      for (int i = 0; i < scaled(10'000); ++i) {
        recent.push_back(heap.allocate_array<char>(1 + random() % longest).start());
        if (i % 20 == 0) (void)heap.allocate(Word{1});
        if (recent.size() <= 10) continue;
        heap.free(recent.front());
        recent.pop_front();
      }
      EXPECT_NO_THROW((void)heap.allocate_array<char>(3 << 20));
    }
  });
}

TEST(Heap, AStalePointerFreesNoNewerBlock) {
  run_nodes(1, [](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = 1 << 20});
    const Remote<Word> stale = heap.allocate(Word{1});
    heap.free(stale);
    std::set<Word> pointers = {stale.pack()};
    for (Word round = 0; round < static_cast<Word>(scaled(10'000)); ++round) {
      const Remote<Word> block = heap.allocate(round);
      ASSERT_TRUE(pointers.insert(block.pack()).second) << "a pointer came back";
      if (round < 600) {
        Heap::Guard guard(heap);
        ASSERT_THAT(thrown<UsageError>([&] { heap.free(stale); }), HasSubstr("already freed"));
        ASSERT_THROW((void)guard.try_protect(stale, [] { return true; }), UsageError);
      }
      ASSERT_EQ(node.read(block), round);
      heap.free(block);
    }
    EXPECT_EQ(heap.free_bytes(0), 1U << 20);
    EXPECT_NO_THROW((void)heap.allocate_array<char>(1 << 20));
  });
}

TEST(Heap, AStalledReaderHoldsUpOnlyItsOwnBlock) {
  run_nodes(1, [](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = 2 * kGranule});
    const Remote<Word> held = heap.allocate(Word{7});
    {
      Heap::Guard guard(heap);
      EXPECT_FALSE(guard.try_protect(held, [] { return false; }));
      EXPECT_TRUE(guard.try_protect(held, [] { return true; }));
      heap.free(held);
      for (Word round = 0; round < 300; ++round) heap.retire(heap.allocate(round));
      EXPECT_EQ(node.read(held), 7U);
      EXPECT_EQ(heap.free_bytes(0), kGranule);
    }
    EXPECT_EQ(heap.free_bytes(0), 2 * kGranule);
  });
}

TEST(Heap, BadPointersAreRefusedAndNothingIsLost) {
  run_nodes(2, [](Node& node) {
    Heap heap(node, "heap", {.bytes_per_host = 8 * kGranule, .hosts = {0}});
    Heap other(node, "other", {.bytes_per_host = kGranule});
    const Region<Word> region(node, "region");
    if (node.rank() == 0) return;
    const RemoteSpan<Word> array = heap.allocate_array<Word>(16);
    const Remote<Word> freed = heap.allocate(Word{1});
    heap.free(freed);
    Heap::Guard guard(heap);
    const auto refuses = [&](Remote<Word> bad, const char* cause) {
      EXPECT_THAT(thrown<UsageError>([&] { heap.free(bad); }), HasSubstr(cause));
      EXPECT_THAT(thrown<UsageError>([&] { heap.retire(bad); }), HasSubstr(cause));
      EXPECT_THAT(thrown<UsageError>([&] { (void)guard.try_protect(bad, [] { return true; }); }),
                  HasSubstr(cause));
    };
    refuses({}, "null");
    refuses(freed, "already freed");
    refuses(array[1], "inside a block");
    refuses(array[8], "inside a block");
    refuses(marked(array[0]), "marked");
    for (const Remote<Word> foreign : {other.allocate_on(0, Word{}), other.allocate_on(1, Word{}),
                                       region.on(0), Remote<Word>::unpack(~Word{63})}) {
      refuses(foreign, "outside this heap");
    }
    EXPECT_THAT(thrown<UsageError>([&] { guard.release(array[0]); }), HasSubstr("not protect"));

    const auto protect = [&] { return guard.try_protect(array[0], [] { return true; }); };
    for (std::size_t i = 0; i < Heap::Guard::kMaxBlocks; ++i) EXPECT_TRUE(protect());
    EXPECT_THAT(thrown<UsageError>(protect), HasSubstr("at most 16 blocks"));
    heap.retire(array[0]);
    EXPECT_THAT(thrown<UsageError>([&] { heap.retire(array[0]); }), HasSubstr("already retired"));
    EXPECT_THAT(thrown<UsageError>([&] { heap.free(array[0]); }), HasSubstr("already retired"));
    for (std::size_t i = 0; i < Heap::Guard::kMaxBlocks; ++i) guard.release(array[0]);
    const std::vector<Remote<Word>> all = exhaust(heap);
    for (const Remote<Word> block : all) heap.retire(block);
    EXPECT_EQ(all.size(), 8U);
    EXPECT_EQ(heap.free_bytes(0), 8 * kGranule) << "a refused call left a pin";
  });
}

TEST(Heap, BadSizesAndOptionsAreRefused) {
  run_nodes(2, [](Node& node) {
    if (node.rank() == 1) return;
    const auto refusal = [&](HeapOptions options) {
      options.participants = {0};
      return thrown<UsageError>([&] { const Heap heap(node, "heap", options); });
    };
    EXPECT_THAT(refusal({.bytes_per_host = 0}), HasSubstr("bytes_per_host"));
    EXPECT_THAT(refusal({.bytes_per_host = SIZE_MAX}), HasSubstr("bytes_per_host"));
    EXPECT_THAT(refusal({.hosts = {1}}), HasSubstr("takes no part"));
    EXPECT_THAT(refusal({.topology = Topology(3, 1)}), HasSubstr("3 nodes, but the job has 2"));
    EXPECT_THAT(refusal({.hosts = {0}, .topology = Topology(2, 1)}), HasSubstr("prefers rank 1"));

    Heap heap(node, "heap", {.bytes_per_host = kGranule, .participants = {0}});
    const auto array_of = [&](std::size_t count) {
      return [&heap, count] { (void)heap.allocate_array<Word>(count); };
    };
    EXPECT_THAT(thrown<UsageError>(array_of(0)), HasSubstr("0 elements"));
    for (const std::size_t count : {std::size_t{9}, SIZE_MAX / 8 + 2, SIZE_MAX}) {
      EXPECT_THAT(thrown<HeapFullError>(array_of(count)), HasSubstr("can never fit"));
    }
    for (const Rank rank : {-1, 1, 2}) {
      EXPECT_THAT(thrown<UsageError>([&] { (void)heap.allocate_on(rank, 0); }),
                  HasSubstr("is no host"));
    }
    EXPECT_EQ(exhaust(heap).size(), 1U);
    EXPECT_THAT(thrown<HeapFullError>([&] { (void)heap.allocate_on(0, 0); }),
                HasSubstr("rank 0 has no room"));
  });
}

TEST(Heap, CallsCostWhatTheManualSaysWhileTheHostSleeps) {
  std::atomic<bool> done = false;
  run_nodes(2, [&](Node& node) {
    Heap heap(node, "heap", {.hosts = {0}});
    const Region<Remote<Word>> link(node, "link");
    if (node.rank() == 0) {
      for (int naps = 0; !done && naps < 30'000; ++naps) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      EXPECT_TRUE(done);
      EXPECT_EQ(node.counters().operations(), 0U);
      return;
    }
    Counters before = node.counters();
    const auto gets_puts_atomics = [&] {
      const Counters cost = node.counters() - before;
      before = node.counters();
      return std::array{cost.gets, cost.puts, cost.atomics};
    };
    using ::testing::ElementsAre;
    const Remote<Word> block = heap.allocate(Word{1});
    EXPECT_THAT(gets_puts_atomics(), ElementsAre(0, 1, 3));
    heap.compare_swap(link.on(0), {}, block);
    EXPECT_THAT(gets_puts_atomics(), ElementsAre(0, 0, 1));
    Heap::Guard guard(heap);
    EXPECT_EQ(guard.protect(link.on(0)), block);
    EXPECT_THAT(gets_puts_atomics(), ElementsAre(2, 1, 1));
    guard.release(block);
    EXPECT_THAT(gets_puts_atomics(), ElementsAre(0, 1, 1));
    heap.retire(block);
    EXPECT_THAT(gets_puts_atomics(), ElementsAre(0, 0, 4));
    done = true;
  });
}

TEST(Heap, ANodeAddressesOnlyItsPreferredPeersUntilTheyAreFull) {
  run_nodes(5, [](Node& node) {
    const Topology topology(node.size(), 2);
    Heap heap(node, "heap", {.bytes_per_host = 4 * kGranule, .topology = topology});
    Barrier counted(node, "counted");
    for (Word round = 0; round < 6; ++round) {
      const Remote<Word> block = heap.allocate(round);
      Heap::Guard guard(heap);
      EXPECT_TRUE(guard.try_protect(block, [] { return true; }));
      heap.retire(block);
      EXPECT_EQ(node.read(block), round);
    }
    for (Rank peer = 0; peer < node.size(); ++peer) {
      EXPECT_EQ(node.counters(peer) != Counters{}, topology.prefers(node.rank(), peer)) << peer;
    }
    counted.arrive_and_wait();
    if (node.rank() != 0) return;
    const std::vector<Remote<Word>> blocks = exhaust(heap);
    EXPECT_EQ(blocks.size(), 20U);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      EXPECT_EQ(topology.prefers(0, blocks[i].rank()), i < 8);
    }
  });
}

/// Replaces the arrays that `links` point to. Each holds its own length, and then one stamp.
void swap_arrays(Node& node, Heap& heap, const Region<Remote<Word>>& links, Word thread) {
  std::mt19937 random(thread);
  for (int round = 0; round < scaled(10'000); ++round) {
    const Remote<Remote<Word>> link = links.on(static_cast<Rank>(random() % 3));
    Heap::Guard guard(heap);
    const Remote<Word> old = guard.protect(link);
    std::vector<Word> seen(old ? node.read(old) : 0);
    if (old) node.read(std::span(seen), RemoteSpan(old, seen.size()));

    std::vector<Word> words(2 + random() % 40, thread << 32 | static_cast<Word>(round));
    words[0] = words.size();
    const auto fresh = heap.allocate_array_on<Word>(static_cast<Rank>(random() % 3), words.size());
    node.put(fresh, words);
    node.global_fence(fresh.rank());
    if (heap.compare_swap(link, old, fresh.start()) != old) {
      heap.free(fresh.start());
    } else if (old) {
      heap.retire(old);
    }
    if (!old) continue;
    ASSERT_EQ(std::ranges::count(seen.begin() + 1, seen.end(), seen[1]), std::ssize(seen) - 1);
    ASSERT_EQ(node.read(RemoteSpan(old, 2)[1]), seen[1]) << "a protected block was reused";
  }
}

TEST(Heap, ThreadsReplaceBlocksThatOthersAreReading) {
  run_nodes(3, [](Node& node) {
    constexpr std::size_t kBytes = 256 * kGranule;
    Heap heap(node, "heap", {.bytes_per_host = kBytes});
    const Region<Remote<Word>> links(node, "links");
    Barrier next(node, "next");
    Thread other = node.spawn([&] { swap_arrays(node, heap, links, 3 + node.rank()); });
    swap_arrays(node, heap, links, node.rank());
    other.join();
    next.arrive_and_wait();
    if (const Remote<Word> last = links.local().load()) heap.free(last);
    next.arrive_and_wait();
    EXPECT_EQ(heap.free_bytes(node.rank()), kBytes);
  });
}

/// Protects the blocks of `count` links at once, reads them, and lets go.
void read_links(Node& node, Heap& heap, RemoteSpan<Remote<Word>> links, std::size_t count) {
  std::deque<Heap::Guard> guards;
  std::vector<std::pair<Remote<Word>, Word>> seen;
  for (std::size_t i = 0; i < count; ++i) {
    const Remote<Word> block = guards.emplace_back(heap).protect(links[i % links.size()]);
    if (block) seen.emplace_back(block, node.read(block));
  }
  for (const auto& [block, stamp] : seen) expect(node.read(block) == stamp, "it is not reused");
}

/// Its fence reports an eviction until that is acknowledged.
void retire_despite_failures(Node& node, Heap& heap, Remote<Word> block) {
  for (Rank tries = 0; block && tries < node.size(); ++tries) {
    try {
      return heap.retire(block);
    } catch (const PeerError&) {
      node.acknowledge_failures();
    }
  }
}

/// Two threads of rank 0 replace and read the blocks that the victims read, also during recoveries.
void outlive_readers(Node& node, Evictions& evictions, std::size_t guards) {
  constexpr std::size_t kBytes = 3 << 20;
  Heap heap(node, "heap", {.bytes_per_host = kBytes, .hosts = {0}});
  const Region<Remote<Word>> region(node, "links", 4, {.hosts = {0}});
  const RemoteSpan<Remote<Word>> links = region.span_on(0);
  if (evictions.is_victim(node)) {
    return evictions.work(node, [&] { read_links(node, heap, links, guards); });
  }
  const auto replace = [&](Word round) {
    const Remote<Word> fresh = heap.allocate_array<Word>(round % 3 == 0 ? 3000 : 1).start();
    node.put(fresh, round);
    const Remote<Word> old = node.read(links[round % links.size()]);
    node.put(links[round % links.size()], fresh);
    retire_despite_failures(node, heap, old);
  };
  std::atomic<bool> done = false;
  Thread reader = node.spawn([&] {
    while (!done) read_links(node, heap, links, 2);
  });
  Thread writer = node.spawn([&] {
    for (Word round = 1; !done; ++round) replace(round);
  });
  evictions.evict_all(node, [&] { EXPECT_GT(heap.free_bytes(0), 0U); });
  done = true;
  reader.join();
  writer.join();
  for (std::size_t i = 0; i < links.size(); ++i) {
    retire_despite_failures(node, heap, node.read(links[i]));
  }
  EXPECT_LE(kBytes - heap.free_bytes(0), 2 * kGranule) << "at most what the writer last announced";
}

TEST(Heap, DeadReadersPinNothing) {
  for (std::uint64_t seed = first_seed(); seed < first_seed() + seeds(4); ++seed) {
    Evictions evictions(1, seed);
    const std::size_t guards = seed % 2 == 0 ? 3 : 30;  // more than a thread's row names
    const auto errors = errors_of(3, [&](Node& node) { outlive_readers(node, evictions, guards); });
    EXPECT_EQ(errors[0], "") << "seed " << seed;
  }
}

TEST(Heap, AGuardThatOutlivesItsHeapRefusesCallsAndEndsQuietly) {
  std::optional<Heap::Guard> guard;  // it outlives the job too
  run_nodes(1, [&](Node& node) {
    std::optional<Heap> heap(std::in_place, node, "heap", HeapOptions{.bytes_per_host = kGranule});
    const Region<Remote<Word>> link(node, "link");
    const Remote<Word> block = heap->allocate(Word{1});
    const auto is_linked = [] { return true; };
    EXPECT_TRUE(guard.emplace(*heap).try_protect(block, is_linked));
    heap.emplace(node, "heap", HeapOptions{.bytes_per_host = kGranule});  // at the same address

    const auto is_refusal = HasSubstr("heap of this guard was destroyed");
    EXPECT_THAT(thrown<UsageError>([&] { (void)guard->protect(link.on(0)); }), is_refusal);
    EXPECT_THAT(thrown<UsageError>([&] { (void)guard->try_protect(block, is_linked); }),
                is_refusal);
    EXPECT_THAT(thrown<UsageError>([&] { guard->release(block); }), is_refusal);
    EXPECT_EQ(heap->free_bytes(0), kGranule);
  });
}

}  // namespace
}  // namespace farside::testing
