// How a range is cut into words. The races show only while two cores run at once, so a pass is
// evidence, not proof.

#include <array>
#include <atomic>
#include <numeric>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using Byte = std::uint8_t;
using Bytes = std::vector<Byte>;

struct Piece {
  std::size_t offset;
  std::size_t size;
};

/// Some that no single aligned instruction moves.
constexpr std::array<Piece, 7> kOddPieces = {
    {{0, 3}, {5, 3}, {1, 5}, {2, 6}, {0, 7}, {3, 2}, {2, 4}}};

bool is_whole(const Bytes& bytes) {
  return std::ranges::count(bytes, bytes[0]) == std::ssize(bytes);
}

/// Calls `write` again and again on another thread, with the number of the round, while it lives.
class Writer {
 public:
  Writer(Node& node, const std::function<void(Word)>& write)
      : thread_(node.spawn([this, write] {
          for (Word round = 1; !stop_; ++round) write(round);
        })) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { stop_ = true; }

 private:
  std::atomic<bool> stop_ = false;
  Thread thread_;
};

TEST(Words, EveryShortRangeOfTheUsersMemoryIsCopiedExactly) {
  run_nodes(1, [](Node& node) {
    const Region<Byte> region(node, "region", 32);
    for (std::size_t size = 1; size <= 20; ++size) {
      Bytes own(size);  // its last word sticks out of the allocation
      const Buffer<Byte> buffer(node, std::span(own));
      for (std::size_t offset = 0; offset <= 8; ++offset) {
        Bytes sent(size);
        std::iota(sent.begin(), sent.end(), static_cast<Byte>(offset + 1));
        Bytes expected(region.size(), 0xff);
        region.local_span().store(expected);
        std::ranges::copy(sent, &expected[offset]);

        const RemoteSpan<Byte> far = region.span_on(0).subspan(offset, size);
        buffer.local_span().store(sent);
        node.wait(node.put(far, buffer.local_span()));
        buffer.local_span().store(Bytes(size));
        node.wait(node.get(buffer.local_span(), far));

        Bytes seen(size);
        buffer.local_span().load(seen);
        ASSERT_EQ(seen, sent);
        ASSERT_TRUE(std::ranges::equal(region.local_span().view(), expected));
      }
    }
  });
}

TEST(Words, ACpuMovesAPieceOfAWordAtOnceAndKeepsItsNeighbours) {
  run_nodes(1, [](Node& node) {
    for (const Piece piece : kOddPieces) {
      const Buffer<Byte> word(node, sizeof(Word));
      const LocalSpan<Byte> range = word.local_span().subspan(piece.offset, piece.size);
      const Local<Byte> neighbour = word.local(piece.offset == 0 ? sizeof(Word) - 1 : 0);
      const Writer writer(
          node, [&](Word round) { range.store(Bytes(piece.size, static_cast<Byte>(round))); });
      node.await([&] { return range[0].load() != 0; });
      Bytes seen(piece.size);
      for (int round = 0; round < 100'000; ++round) {
        neighbour.store(static_cast<Byte>(round));
        range.load(seen);
        ASSERT_TRUE(is_whole(seen)) << piece.size << " bytes at " << piece.offset;
        ASSERT_EQ(neighbour.load(), static_cast<Byte>(round));
      }
    }
  });
}

TEST(Words, APutOrAGetMovesAPieceOfAWordAtOnce) {
  run_nodes(2, [](Node& node) {
    if (node.fabric() == "verbs") GTEST_SKIP() << "verbs does not promise it";
    const Region<Byte> word(node, "word", sizeof(Word));
    CoreBarrier barrier(node);
    for (const Piece piece : kOddPieces) {
      const LocalSpan<Byte> near = word.local_span().subspan(piece.offset, piece.size);
      const RemoteSpan<Byte> far = word.span_on(0).subspan(piece.offset, piece.size);
      Bytes bytes(piece.size);
      if (node.rank() == 0) near.store(bytes);
      barrier.sync();
      int torn = 0;
      for (int round = 0; round < scaled(50'000); ++round) {
        if (node.rank() == 1) {
          std::ranges::fill(bytes, static_cast<Byte>(round));
          node.put(far, bytes);
          continue;
        }
        node.read(bytes, far);
        if (!is_whole(bytes)) ++torn;
      }
      EXPECT_EQ(torn, 0) << piece.size << " bytes at " << piece.offset;
      barrier.sync();
    }
  });
}

using Block = std::array<Word, 128>;

TEST(Words, ALongLoadGoesInAscendingOrder) {
  run_nodes(1, [](Node& node) {
    const Buffer<Block> block(node);
    const LocalSpan<Word> words = block.local_span().as<Word>();
    const Writer writer(node, [&](Word round) {
      words[10].store(round);
      words[0].store(round);
    });
    node.await([&] { return words[0].load() != 0; });
    for (int round = 0; round < 200'000; ++round) {
      const Block seen = block.local().load();
      ASSERT_GE(seen[10], seen[0]);
    }
  });
}

TEST(Words, ALongStoreGoesInAscendingOrder) {
  run_nodes(1, [](Node& node) {
    const Buffer<Block> block(node);
    const LocalSpan<Word> words = block.local_span().as<Word>();
    const Writer writer(node, [&](Word round) {
      Block value;
      value.fill(round);
      block.local().store(value);
    });
    node.await([&] { return words[0].load() != 0; });
    for (std::size_t round = 0; round < 200'000; ++round) {
      const Word later = words[round % words.size()].load();
      ASSERT_GE(words[0].load(), later);
    }
  });
}

}  // namespace
}  // namespace farside::testing
