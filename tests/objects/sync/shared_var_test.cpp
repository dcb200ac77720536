#include <gmock/gmock.h>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

TEST(SharedVar, StoreIsLocalAndBroadcastReachesWhomItNames) {
  run_nodes(3, [](Node& node) {
    SharedVar<int> var(node, "var");
    Barrier barrier(node, "barrier");
    const auto after = [&](auto step) {
      if (node.rank() == 1) step();
      barrier.arrive_and_wait();
      const int seen = var.load();
      barrier.arrive_and_wait();
      return seen;
    };
    EXPECT_EQ(after([&] { var.store(-5); }), node.rank() == 1 ? -5 : 0);
    EXPECT_EQ(after([&] { node.wait(var.broadcast({1, 2})); }), node.rank() == 0 ? 0 : -5);
    EXPECT_EQ(after([&] { var.broadcast(); }), -5);
  });
}

TEST(SharedVar, BroadcastSendsTheValueAtTheCall) {
  run_nodes(2, [](Node& node) {
    using Pair = std::array<std::uint16_t, 2>;
    SharedVar<Pair> var(node, "var");
    Barrier barrier(node, "barrier");
    if (node.rank() == 0) {
      var.store({1, 2});
      var.broadcast();
      var.store({3, 4});
    }
    barrier.arrive_and_wait();
    EXPECT_EQ(var.load(), (node.rank() == 0 ? Pair{3, 4} : Pair{1, 2}));
  });
}

TEST(SharedVar, RefusesAValueThatCouldTear) {
  run_nodes(1, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { const SharedVar<std::array<char, 9>> var(node, "var"); }),
                HasSubstr("could tear; use an OwnedVar"));
  });
}

TEST(SharedVar, SendsNothingIfAReceiverTakesNoPart) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 2) return;
    SharedVar<Word> var(node, "var", {.participants = {0, 1}});
    EXPECT_THAT(thrown<UsageError>([&] {
                  var.broadcast({0, 1, 2});
                }),
                HasSubstr("rank 2, which takes no part"));
    EXPECT_EQ(node.counters().puts, 0);
  });
}

TEST(SharedVar, RefusesNodesThatDisagreeOnTheType) {
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    if (node.rank() == 0) const SharedVar<double> var(node, "var");
    if (node.rank() == 1) const SharedVar<long> var(node, "var");
  });
  EXPECT_THAT(errors,
              ::testing::Contains(::testing::AllOf(HasSubstr("double"), HasSubstr("long"))));
}

}  // namespace
}  // namespace farside::testing
