#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

/// Each node puts to the one before it, which above 4 nodes it may never signal.
void exchange(Node& node, const Region<Word>& words, Word round,
              const std::function<void()>& meet) {
  const std::size_t index = round % 2;
  node.put(words.on((node.rank() + node.size() - 1) % node.size(), index), round);
  meet();
  expect(words.local(index).load() == round, "the put to this node has landed");
  expect(node.read(words.on((node.rank() + 1) % node.size(), index)) == round,
         "the put between two others has landed");
}

Body rounds_of_exchange(Word rounds) {
  return [rounds](Node& node) {
    const Region<Word> words(node, "words", 2);
    Barrier barrier(node, "barrier");
    for (Word round = 1; round <= rounds; ++round) {
      exchange(node, words, round, [&] { barrier.arrive_and_wait(); });
    }
  };
}

Body exchange_with_own_barrier(bool fenced) {
  return [fenced](Node& node) {
    const Region<Word> words(node, "words", 2);
    const Region<Word> arrived(node, "arrived", 3);
    exchange(node, words, 1, [&] {
      if (fenced) node.global_fence();
      for (Rank peer = 0; peer < 3; ++peer) {
        node.put(arrived.on(peer, static_cast<std::size_t>(node.rank())), 1);
      }
      for (std::size_t peer = 0; peer < 3; ++peer) {
        node.await([&] { return arrived.local(peer).load() == 1; });
      }
    });
  };
}

TEST(CheckedBarrier, OrdersPutsToThirdNodesOverTwoRounds) { verify(3, rounds_of_exchange(2)); }

TEST(CheckedBarrier, OrdersPutsOverTwoRoundsOfTwoStages) { verify(6, rounds_of_exchange(2)); }

TEST(CheckedBarrier, HoldsWhenItsFlagsAreReused) { verify(3, rounds_of_exchange(3)); }

TEST(CheckedBarrier, CoversPutsToANodeThatTakesNoPart) {
  verify(3, [](Node& node) {
    const Region<Word> x(node, "x");
    if (node.rank() == 2) return;
    Barrier barrier(node, "barrier", {.participants = {0, 1}});
    if (node.rank() == 0) node.put(x.on(2), 1);
    barrier.arrive_and_wait();
    expect(node.read(x.on(2)) == 1);
  });
}

TEST(CheckedBarrier, CoversGets) {
  verify(3, [](Node& node) {
    const Region<Word> x(node, "x");
    const Buffer<Word> got(node);
    Barrier barrier(node, "barrier");
    const Work get = node.get(got.local(), x.on((node.rank() + 1) % 3));
    barrier.arrive_and_wait();
    x.local().store(1);
    node.wait(get);
    expect(got.local().load() == 0);
  });
}

TEST(CheckedBarrier, NeedsItsGlobalFence) {
  refute(3, exchange_with_own_barrier(false));
  verify(3, exchange_with_own_barrier(true));
}

}  // namespace
}  // namespace farside::testing
