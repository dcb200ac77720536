// What plain loads, stores and memcpy would get wrong. These races show only while two cores run
// at once, so a pass is evidence, not proof.

#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

/// Sets this node's flag for a round, and returns what it then sees of the other node's.
using Shape = std::function<Word(Node&, const Region<Word>& flags, std::size_t round)>;

/// In no round may both nodes miss the other's flag.
void expect_no_store_buffering(const Shape& shape) {
  constexpr std::size_t kRounds = 20'000;
  std::array<std::vector<Word>, 2> seen;
  std::atomic<std::size_t> arrivals = 0;
  const auto body = [&](Node& node) {
    const Region<Word> flags(node, "flags", 2 * kRounds);
    for (std::size_t round = 0; round < kRounds; ++round) {
      ++arrivals;
      node.await([&] { return arrivals >= 2 * (round + 1); });
      seen[static_cast<Word>(node.rank())].push_back(shape(node, flags, 2 * round));
    }
  };
  run_nodes(2, body, {.fabric = "shm"});
  for (std::size_t round = 0; round < kRounds; ++round) {
    ASSERT_NE(seen[0].at(round) + seen[1].at(round), 0U) << "round " << round;
  }
}

TEST(ShmStoreBuffering, AStoreIsOutBeforeAGetLoads) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    flags.local(at).store(1);
    return node.read(flags.on(next_rank(node), at));
  });
}

TEST(ShmStoreBuffering, APutIsOutBeforeAGetFromTheSamePeerLoads) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    const auto me = static_cast<Word>(node.rank());
    node.put(flags.on(0, at + me), 1);
    return node.read(flags.on(0, at + 1 - me));
  });
}

TEST(ShmStoreBuffering, APutIsOutWhenAWaitForALaterGetReturns) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    node.put(flags.on(next_rank(node), at), 1);
    node.wait(node.get(flags.local(at + 1), flags.on(next_rank(node), at)));
    return flags.local(at).load();
  });
}

TEST(ShmStoreBuffering, APutIsOutWhenAGlobalFenceReturns) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    node.put(flags.on(next_rank(node), at), 1);
    node.global_fence(next_rank(node));
    return flags.local(at).load();
  });
}

TEST(ShmStoreBuffering, AStoreIsOutWhenAWaitForAPutReturns) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    if (node.rank() == 1) {
      node.put(flags.on(0, at + 1), 1);
      return node.read(flags.on(0, at));
    }
    flags.local(at).store(1);
    node.wait(node.put(flags.on(1, at), 1));
    return flags.local(at + 1).load();
  });
}

TEST(ShmStoreBuffering, AStoreIsOutBeforeAPutReadsItsSource) {
  expect_no_store_buffering([](Node& node, const Region<Word>& flags, std::size_t at) {
    if (node.rank() == 1) {
      node.put(flags.on(0, at + 1), 1);
      return node.read(flags.on(0, at));
    }
    flags.local(at).store(1);
    node.put(flags.on(1, at), flags.local(at + 1));
    return node.read(flags.on(1, at));
  });
}

/// Rank 1 keeps putting `size` equal bytes, from any alignment, at offset 3 of rank 0's memory.
/// Rank 0 copies them out to any alignment, and each whole word must hold equal bytes.
void expect_no_torn_word(std::size_t size, std::size_t rounds) {
  std::atomic<bool> done = false;
  const auto body = [&](Node& node) {
    const Region<std::byte> memory(node, "memory", size + 3, {.hosts = {0}});
    const RemoteSpan<std::byte> far = memory.span_on(0).subspan(3, size);
    std::vector<std::byte> room(size + 8);
    for (std::size_t round = 0; !done; ++round) {
      const std::span<std::byte> bytes = std::span(room).subspan(round % 8, size);
      if (node.rank() == 1) {
        std::memset(bytes.data(), static_cast<int>(round), size);
        node.put(far, bytes);
        done = round == rounds;
        continue;
      }
      node.read(bytes, far);
      for (std::size_t word = 5; word + 8 <= size; word += 8) {
        ASSERT_EQ(std::memcmp(&bytes[word], &bytes[word + 1], 7), 0) << "at byte " << word;
      }
    }
  };
  run_nodes(2, body, {.fabric = "shm"});
}

TEST(ShmTearing, NoAlignedWordTearsInsideALongOrMisalignedCopy) {
  expect_no_torn_word(23, 500'000);
  expect_no_torn_word(301, 200'000);
  expect_no_torn_word(20'002, 10'000);
  expect_no_torn_word(1'000'003, 200);
}

}  // namespace
}  // namespace farside::testing
