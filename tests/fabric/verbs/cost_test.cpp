// What the public API costs on a NIC, by its own counters.

#include <gtest/gtest.h>

#include <farside/farside.hpp>
#include <functional>
#include <vector>

#include "fabric/verbs/allocations.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

/// Runs `body` on node 0 of two, with its connection to node 1 open and clean.
void from_node_0(const std::function<void(Node&, RemoteSpan<Word>)>& body) {
  const auto program = [&](Node& node) {
    const Region<Word> words(node, "words", 8192);
    if (node.rank() != 0) return;
    node.read(words.on(1));
    body(node, words.span_on(1));
  };
  run_nodes(2, program, {.fabric = "verbs"});
}

template <class Action>
Counters cost_of(Node& node, Action action) {
  const Counters before = node.counters();
  action();
  return node.counters() - before;
}

TEST(VerbsCost, ASmallPutIsOneRequest) {
  from_node_0([](Node& node, RemoteSpan<Word> far) {
    EXPECT_EQ(cost_of(node, [&] { node.put(far[0], 1); }),
              (Counters{.puts = 1, .bytes_put = 8, .requests = 1, .doorbells = 1}));
  });
}

TEST(VerbsCost, ABatchIsOneDoorbell) {
  from_node_0([](Node& node, RemoteSpan<Word> far) {
    const Buffer<Word> near(node);
    const Counters cost = cost_of(node, [&] {
      const Batch batch(node);
      for (Word i = 0; i < 20; ++i) node.put(far[i], i);
      node.get(near.local(), far[0]);
    });
    EXPECT_EQ(cost.requests, 21U);
    EXPECT_EQ(cost.doorbells, 1U);
  });
}

TEST(VerbsCost, AFenceIsOneRequestAfterAPutAndNoneOtherwise) {
  from_node_0([](Node& node, RemoteSpan<Word> far) {
    const auto fences = [&] {
      node.remote_fence(1);
      node.global_fence(1);
      node.global_fence();
    };
    EXPECT_EQ(cost_of(node, fences).requests, 0U);
    node.put(far[0], 1);
    EXPECT_EQ(cost_of(node, fences).requests, 1U);
    node.put(far[0], 2);
    node.read(far[1]);
    EXPECT_EQ(cost_of(node, fences).requests, 0U);
  });
}

TEST(VerbsCost, ABarrierOfTwoIsAtMostTwoRequestsANode) {
  const auto program = [](Node& node) {
    Barrier barrier(node, "barrier");
    for (int round = 0; round < 200; ++round) {
      const Counters cost = cost_of(node, [&] { barrier.arrive_and_wait(); });
      EXPECT_GE(cost.requests, 1U);
      EXPECT_LE(cost.requests, 2U);
    }
  };
  run_nodes(2, program, {.fabric = "verbs"});
}

TEST(VerbsCost, TheCountOfAllocationsSeesOne) {
  const std::uint64_t before = allocations();
  void* volatile memory = operator new(8);
  operator delete(memory);
  EXPECT_EQ(allocations() - before, 1U);
}

TEST(VerbsCost, NoOperationAllocates) {
  from_node_0([](Node& node, RemoteSpan<Word> far) {
    const Buffer<Word> near(node, far.size());
    std::vector<Word> plain(far.size());
    const std::uint64_t before = allocations();
    for (int round = 0; round < 3; ++round) {
      for (Word i = 0; i < 300; ++i) node.put(far[i], i);
      node.wait(node.put(far, near.local_span()) | node.put(far, std::span<const Word>(plain)));
      node.wait(node.get(near.local_span(), far));
      node.fetch_add(near.local(0), far[0], 1);
      node.remote_fence(1);
      node.wait(node.compare_swap(near.local(1), far[0], 1, 2));
      node.fetch_add(far[0], node.compare_swap(far[1], 0, node.read(far[2])));
      node.read(std::span(plain), far);
      {
        const Batch batch(node);
        for (Word i = 0; i < 300; ++i) node.put(far[i], i);
      }
      const Work flush = node.flush();
      node.await([&] { return node.test(flush); });
      node.global_fence(1);
      node.global_fence();
    }
    EXPECT_EQ(allocations() - before, 0U);
  });
}

}  // namespace
}  // namespace farside::testing
