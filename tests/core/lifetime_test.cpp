// Handles that outlive their memory or their process are refused, and memory comes back.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <optional>
#include <random>
#include <semaphore>
#include <set>
#include <thread>

#include "base/system.hpp"
#include "core/helpers.hpp"
#include "core/live/addresses.hpp"

namespace farside::testing {
namespace {

TEST(Stale, ALocalIsRefusedByEveryCall) {
  run_nodes(1, [](Node& node) {
    const Region<Word> far(node, "far", 4);
    std::array<Word, 4> owned = {};
    for (const LocalSpan<Word> stale :
         {Buffer<Word>(node, 4).local_span(), Buffer<Word>(node, std::span(owned)).local_span(),
          Region<Word>(node, "gone", 4).local_span()}) {
      const Buffer<Word> newer(node, 4);
      std::array<Word, 4> words = {7, 7, 7, 7};
      for (const std::function<void()>& use : std::initializer_list<std::function<void()>>{
               [&] { (void)stale[0].load(); }, [&] { stale[0].store(7); },
               [&] { stale[0].fetch_add(7); }, [&] { stale[0].compare_swap(0, 7); },
               [&] { stale.store(words); }, [&] { stale.load(words); }, [&] { (void)stale.view(); },
               [&] { node.put(far.on(0), stale[0]); }, [&] { node.get(stale, far.span_on(0)); },
               [&] { node.fetch_add(stale[0], far.on(0), 1); }}) {
        EXPECT_TRUE(refuses(use, {"Local", "destroyed", "lifetime_test.cpp"}));
      }
      EXPECT_TRUE(all_equal(newer.local_span(), Word{0}));
    }
  });
}

TEST(Stale, ARemoteIsRefusedWhileItsMemoryIsReused) {
  run_nodes(2, [](Node& node) {
    CoreBarrier barrier(node);
    const Remote<Word> stale = Region<Word>(node, "first").on(next_rank(node));
    for (int round = 0; round < 40; ++round) {
      const Region<Word> newer(node, "newer");
      EXPECT_TRUE(refuses<RangeError>([&] { node.put(stale, 7); }, {"destroyed"}));
      EXPECT_TRUE(refuses<RangeError>([&] { node.read(stale); }, {"destroyed"}));
      EXPECT_TRUE(refuses<RangeError>([&] { node.fetch_add(stale, 7); }, {"destroyed"}));
      barrier.sync();
      EXPECT_EQ(newer.local().load(), 0U);
    }
  });
}

TEST(Stale, ARemoteOfAnEarlierJobIsRefused) {
  Remote<Word> stale;
  run_nodes(1, [&](Node& node) { stale = Region<Word>(node, "first").on(0); });
  run_nodes(1, [&](Node& node) {
    const Region<Word> newer(node, "first");
    EXPECT_TRUE(refuses<RangeError>([&] { node.put(stale, 7); }, {"destroyed"}));
  });
}

TEST(Stale, ASpanEndsWithItsRegion) {
  run_nodes(2, [](Node& node) {
    const Region<std::uint32_t> first(node, "first", 3);
    const Region<std::uint32_t> second(node, "second", 64);
    const RemoteSpan<std::uint32_t> too_long(first.on(next_rank(node)), 64);
    const std::array<std::uint32_t, 4> sevens = {7, 7, 7, 7};
    EXPECT_TRUE(refuses<RangeError>([&] { node.put(too_long, sevens); }, {"16 bytes", "the 12"}));
    EXPECT_TRUE(refuses<RangeError>([&] { node.put(too_long[32], 7); }, {"byte 128"}));
    EXPECT_TRUE(refuses<RangeError>([&] { node.put(too_long.as<Word>()[1], 7); }, {"byte 8"}));
    node.put(too_long.subspan(3, 0), std::span(sevens).first(0));
    EXPECT_EQ(node.counters().bytes_put, 0U);
  });
}

TEST(Addresses, OperationsIgnoreTheTag) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word");
    node.put(Remote<Word>::unpack(word.on(0).pack() | detail::kTagMask), 7);
    EXPECT_EQ(node.read(word.on(0)), 7U);
  });
}

TEST(Addresses, EveryLiveRegionStaysWithinReach) {
  run_nodes(2, [](Node& node) {
    constexpr std::size_t kSeveralChunks = 5 << 20;
    std::mt19937 random(1);
    std::vector<std::unique_ptr<Region<Word>>> regions(24);
    for (Word step = 0; step < 150; ++step) {
      auto& region = regions[random() % regions.size()];
      region.reset();
      const bool is_large = step % 50 == 7 && node.fabric() != "verbs";  // which would pin it
      region =
          std::make_unique<Region<Word>>(node, std::to_string(step), is_large ? kSeveralChunks : 1);
      node.put(region->on(next_rank(node), region->size() - 1), step);
      for (const auto& live : regions) {
        if (!live) continue;
        const Word last = node.read(live->on(next_rank(node), live->size() - 1));
        ASSERT_EQ(std::to_string(last), live->name());
      }
    }
  });
}

TEST(Addresses, ComeRoundOnlyAfterAMillionRegionsAndSkipTheLiving) {
  core::AddressSpace space(3);
  const core::Block block = {.segment = 1, .offset = 128, .size = 128};
  const detail::Address kept = space.take(block);
  const detail::Address stale = space.take(block);
  int regions = 0;
  for (detail::Address address = stale; regions == 0 || address != stale; ++regions) {
    space.give_back(address);
    address = space.take(block);
    ASSERT_NE(address, kept);
    ASSERT_EQ(Remote<Word>::unpack(address).rank(), 3);
    ASSERT_LT(regions, 1 << 20);
  }
  EXPECT_GT(regions, 900'000);
}

TEST(Addresses, RunOutWithAnError) {
  core::AddressSpace space(0);
  const core::Block largest = {.segment = 1, .offset = 0, .size = limits::kMaxRegionBytes};
  for (int regions = 0; regions < 7; ++regions) space.take(largest);
  EXPECT_TRUE(refuses<ResourceError>([&] { space.take(largest); }, {"too many regions"}));
}

/// Counts the pages that start in `memory` and are in RAM.
std::size_t resident_pages(std::span<std::byte> memory) {
  const std::size_t page = base::page_size();
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t lead = base::round_up(start, page) - start;
  std::vector<unsigned char> states((memory.size() - lead) / page);
  EXPECT_EQ(mincore(memory.data() + lead, states.size() * page, states.data()), 0);
  return static_cast<std::size_t>(
      std::ranges::count_if(states, [](int state) { return state % 2 != 0; }));
}

TEST(FreedMemory, OfSmallBuffersGoesBackAndComesAgainAsZeroes) {
  run_nodes(1, [](Node& node) {
    if (node.fabric() == "verbs") GTEST_SKIP() << "registered pages stay pinned";
    std::vector<std::span<std::byte>> views;
    for (int round = 0; round < 2; ++round) {
      std::vector<Buffer<std::byte>> buffers;
      for (std::size_t count = 0; count < 1000; ++count) {
        views.push_back(buffers.emplace_back(node, 20'000 + count).local_span().view());
        ASSERT_EQ(std::ranges::count(views.back(), std::byte{0}), std::ssize(views.back()));
        std::ranges::fill(views.back(), std::byte{7});
      }
    }
    std::size_t pages = 0;
    for (const std::span<std::byte> view : std::span(views).last(1000))
      pages += resident_pages(view);
    EXPECT_LT(pages * base::page_size(), 3U << 20);
  });
}

TEST(FreedMemory, IsNotHeldBackByAnIdleThread) {
  run_nodes(2, [](Node& node) {
    const Region<Word> word(node, "word");
    CoreBarrier barrier(node);
    std::binary_semaphore has_put(0);
    std::binary_semaphore may_end(0);
    const Thread idle = node.spawn([&] {
      node.put(word.on(next_rank(node)), 1);
      has_put.release();
      may_end.acquire();
      node.put(word.on(next_rank(node)), 2);
    });
    has_put.acquire();
    std::set<const std::byte*> places;
    bool is_reused = false;
    for (int attempt = 0; attempt < 3000 && !is_reused; ++attempt) {
      is_reused = !places.insert(Buffer<Word>(node).local().place().address).second;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    EXPECT_TRUE(is_reused);
    barrier.sync();
    may_end.release();
    await_value(node, word.local(), 2);
  });
}

TEST(FreedMemory, OfABuildThatWasGivenUpIsUsedAgain) {
  const auto body = [](Node& node) {
    std::optional<CoreBarrier> barrier;
    while (!barrier) thrown<UsageError>([&] { barrier.emplace(node); });
    if (node.rank() == 0) {
      constexpr std::size_t kBytes = 1 << 20;
      const auto place = [&] { return Buffer<std::byte>(node, kBytes).local().place().address; };
      const std::byte* first = place();
      EXPECT_TRUE(refuses([&] { const Region<std::byte> lonely(node, "lonely", kBytes); },
                          {"build_timeout"}));
      const Deadline end = in_ms(30'000);
      while (place() != first && Deadline::clock::now() < end) std::this_thread::yield();
      EXPECT_EQ(place(), first);
    }
    barrier->sync();
  };
  run_nodes(2, body, {.build_timeout = std::chrono::milliseconds(20)});
}

/// The exit status of a child that runs `body`.
int in_child(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body());
  }
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return status;
}

TEST(Fork, AChildIsRefusedAndTheParentGoesOn) {
  run_nodes(1, [](Node& node) {
    auto word = std::make_unique<Region<Word>>(node, "word");
    std::optional<Thread> thread = node.spawn([&] { await_value(node, word->local(), 1); });
    const Local<Word> near = word->local();
    const Remote<Word> far = word->on(0);
    const int status = in_child([&] {
      int accepted = 0;
      for (const std::function<void()>& call : std::initializer_list<std::function<void()>>{
               [&] { near.store(7); }, [&] { (void)near.load(); }, [&] { node.put(far, 7); },
               [&] { node.fetch_add(far, 7); }, [&] { node.global_fence(); },
               [&] { node.check_alive(); }, [&] { (void)node.failed_ranks(); },
               [&] { (void)node.counters(); }, [&] { const Buffer<Word> buffer(node); },
               [&] { const Region<Word> region(node, "other"); },
               [&] { const Attachment attachment(node); }, [&] { node.spawn([] {}); },
               [&] { node.await([] { return true; }); }, [&] { thread->join(); }}) {
        if (!refuses(call, {"fork"})) ++accepted;
      }
      thread.reset();
      word.reset();
      return accepted;
    });
    EXPECT_EQ(status, 0);
    EXPECT_EQ(node.fetch_add(far, 1), 0U);
  });
}

}  // namespace
}  // namespace farside::testing
