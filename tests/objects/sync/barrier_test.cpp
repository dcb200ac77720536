#include <gmock/gmock.h>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

class BarrierOfSize : public ::testing::TestWithParam<Rank> {};

// 4 is all to all; 5 and 7 have a short second stage; 17 has a full one, and a third.
INSTANTIATE_TEST_SUITE_P(Nodes, BarrierOfSize, ::testing::Values(1, 2, 3, 4, 5, 7, 17),
                         ::testing::PrintToStringParamName());

TEST_P(BarrierOfSize, PutsBeforeItAreSeenAfterIt) {
  const Word rounds = scaled(1000) / GetParam() + 3;
  run_nodes(GetParam(), [&](Node& node) {
    const Region<Word> marks(node, "marks", node.size());
    Barrier barrier(node, "barrier");
    for (Word round = 1; round <= rounds; ++round) {
      for (Rank peer = 0; peer < node.size(); ++peer) node.put(marks.on(peer, node.rank()), round);
      barrier.arrive_and_wait();
      for (Rank peer = 0; peer < node.size(); ++peer) {
        const Word mark = marks.local(peer).load();
        expect(mark == round || mark == round + 1, "a peer is in this round or the next");
      }
    }
  });
}

TEST(Barrier, CompletesTheCallersGets) {
  run_nodes(2, [](Node& node) {
    const Region<Word> source(node, "source");
    const Buffer<Word> result(node);
    Barrier barrier(node, "barrier");
    source.local().store(7);
    barrier.arrive_and_wait();
    node.get(result.local(), source.on(1 - node.rank()));
    barrier.arrive_and_wait();
    source.local().store(8);
    EXPECT_EQ(result.local().load(), 7);
  });
}

TEST(Barrier, OfASubsetCoversPutsToOutsiders) {
  run_nodes(4, [](Node& node) {
    const Region<Word> outside(node, "outside", 1, {.hosts = {0}});
    if (node.rank() % 2 == 0) return;
    Barrier barrier(node, "odd", {.participants = {3, 1}});
    for (Word round = 1; round <= static_cast<Word>(scaled(500)); ++round) {
      if (node.rank() == 1) node.put(outside.on(0), round);
      barrier.arrive_and_wait();
      expect(node.read(outside.on(0)) >= round);
    }
  });
}

TEST(Barrier, MayBePassedByAnotherThreadEachRound) {
  run_nodes(3, [](Node& node) {
    const Region<Word> arrivals(node, "arrivals");
    Barrier barrier(node, "barrier");
    for (Word round = 1; round <= 6; ++round) {
      const auto pass = [&] {
        node.fetch_add(arrivals.on(0), 1);
        barrier.arrive_and_wait();
        expect(node.read(arrivals.on(0)) >= 3 * round);
      };
      round % 2 == 0 ? pass() : node.spawn(pass).join();
    }
  });
}

/// What one round costs this node, once its connections are open.
Counters cost_of_a_round(Node& node) {
  Barrier barrier(node, "barrier");
  barrier.arrive_and_wait();
  const Counters before = node.counters();
  barrier.arrive_and_wait();
  return node.counters() - before;
}

TEST(Barrier, OfTwoCostsAtMostTwoRequestsANode) {
  run_nodes(2, [](Node& node) {
    const Counters cost = cost_of_a_round(node);
    EXPECT_EQ(cost.puts, 1);
    EXPECT_LE(cost.requests, 2);
  });
}

TEST(Barrier, OfManyIsNotAllToAll) {
  run_nodes(8, [](Node& node) { EXPECT_EQ(cost_of_a_round(node).puts, 4); });
}

TEST(Barrier, ReportsAParticipantThatFails) {
  const std::vector<std::string> errors = errors_of(3, [](Node& node) {
    Barrier barrier(node, "barrier");
    barrier.arrive_and_wait();
    if (node.rank() == 2) throw std::runtime_error("out of coffee");
    barrier.arrive_and_wait();
    ADD_FAILURE() << "left a barrier that node 2 never reached";
  });
  EXPECT_THAT(errors, ::testing::Each(HasSubstr("out of coffee")));
}

}  // namespace
}  // namespace farside::testing
