// Work, deadlines and await.

#include <array>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

/// Runs `body` on rank 0 of three nodes whose `values` hold 100 plus their rank.
void with_values(const std::function<void(Node&, const Region<Word>& values)>& body) {
  run_nodes(3, [&](Node& node) {
    const Region<Word> values(node, "values");
    CoreBarrier barrier(node);
    values.local().store(100 + static_cast<Word>(node.rank()));
    barrier.sync();
    if (node.rank() == 0) body(node, values);
  });
}

TEST(Work, NoneIsDone) {
  run_nodes(1, [](Node& node) {
    node.wait(Work());
    EXPECT_TRUE(node.test(Work() | Work()));
    EXPECT_TRUE(node.wait_until(in_ms(-1), Work()));
  });
}

TEST(Work, AUnionCoversSeveralPeersAndStaysDone) {
  with_values([](Node& node, const Region<Word>& values) {
    const Buffer<Word> got(node, 3);
    Work all;
    for (Word peer = 0; peer < 3; ++peer)
      all |= node.get(got.local(peer), values.on(static_cast<Rank>(peer)));
    EXPECT_TRUE(node.wait_until(in_ms(60'000), all));
    for (Word peer = 0; peer < 3; ++peer) EXPECT_EQ(got.local(peer).load(), 100 + peer);
    node.wait(all);
    EXPECT_TRUE(node.test(all));
  });
}

TEST(Work, TestingAloneMakesProgressEvenInABatch) {
  with_values([](Node& node, const Region<Word>& values) {
    const Buffer<Word> got(node);
    const Batch batch(node);
    const Work put = node.put(values.on(1), 5);
    while (!node.test(put)) continue;
    const Work get = node.get(got.local(), values.on(1));
    while (!node.test(get)) continue;
    EXPECT_EQ(got.local().load(), 5U);
  });
}

TEST(Work, WaitAnyNamesOneThatIsDone) {
  with_values([](Node& node, const Region<Word>& values) {
    const Buffer<Word> got(node, 3);
    std::vector<Word> peers = {0, 1, 2};
    std::vector<Work> works(3);
    for (const Word peer : peers)
      works[peer] = node.get(got.local(peer), values.on(static_cast<Rank>(peer)));
    EXPECT_LT(node.wait_any_until(in_ms(60'000), works).value_or(3), 3U);
    while (!works.empty()) {
      const std::size_t done = node.wait_any(works);
      EXPECT_EQ(got.local(peers.at(done)).load(), 100 + peers.at(done));
      works.erase(works.begin() + static_cast<std::ptrdiff_t>(done));
      peers.erase(peers.begin() + static_cast<std::ptrdiff_t>(done));
    }
    EXPECT_TRUE(refuses([&] { node.wait_any(works); }, {"no Work", "at least one"}));
  });
}

TEST(Await, ADeadlineEndsItAfterAtLeastOneAttempt) {
  run_nodes(1, [](Node& node) {
    EXPECT_TRUE(node.await_until(in_ms(-1), [] { return true; }));
    const Deadline deadline = in_ms(20);
    EXPECT_FALSE(node.await_until(deadline, [] { return false; }));
    EXPECT_TRUE(std::chrono::steady_clock::now() >= deadline);
  });
}

TEST(Await, AFailedAttemptMayReadFenceFailASwapAndAwait) {
  with_values([](Node& node, const Region<Word>& values) {
    const Buffer<Word> got(node);
    EXPECT_FALSE(node.await_until(in_ms(5), [&] {
      node.wait(node.get(got.local(), values.on(1)));
      node.remote_fence(1);
      node.global_fence();
      node.await([&] { return node.read(values.on(2)) == 102; });
      return node.compare_swap(values.on(1), 0, 1) == 0;
    }));
    EXPECT_EQ(got.local().load(), 101U);
  });
}

TEST(Await, AFailedAttemptMustLeaveNothingBehind) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word");
    const auto failing_after = [&](const std::function<void()>& effect) {
      return [&node, effect] { (void)node.await_until(in_ms(0), [&] { return effect(), false; }); };
    };
    const auto put = [&] { node.put(word.on(0), 1); };
    EXPECT_TRUE(refuses(failing_after(put), {"await", "false", "waiting_test.cpp"}));
    EXPECT_TRUE(refuses(failing_after([&] { node.fetch_add(word.on(0), 1); }), {"await"}));
    EXPECT_TRUE(refuses(failing_after([&] { node.spawn([] {}); }), {"await"}));
    EXPECT_TRUE(
        refuses(failing_after([&] { node.await([&] { return put(), true; }); }), {"await"}));
  });
}

TEST(Await, TheAttemptThatSucceedsMayWrite) {
  run_nodes(2, [](Node& node) {
    const Region<Word> turn(node, "turn");
    const Region<Word> order(node, "order", 2);
    const auto me = static_cast<Word>(node.rank());
    node.await([&] {
      if (node.compare_swap(turn.on(0), 2 * me, 2 * me + 1) != 2 * me) return false;
      node.put(order.on(0, me), me + 1);
      node.fetch_add(turn.on(0), 1);
      return true;
    });
    node.await([&] { return node.read(turn.on(0)) == 4; });
    EXPECT_EQ(node.read(order.on(0, 1 - me)), 2 - me);
  });
}

TEST(Await, AnExceptionFromThePredicatePassesThrough) {
  run_nodes(1, [](Node& node) {
    const auto broken = []() -> bool { throw std::range_error("mine"); };
    EXPECT_TRUE(refuses<std::range_error>([&] { node.await(broken); }, {"mine"}));
    EXPECT_FALSE(node.await_until(in_ms(0), [] { return false; }));
  });
}

}  // namespace
}  // namespace farside::testing
