#include "farside/objects/group.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cfenv>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;

TEST(Group, RandomCallsOfRandomLengths) {
  run_nodes(6, [](Node& node) {
    Group group(node, "group", {.piece_bytes = 250});
    for (std::uint64_t seed = 0; seed < scaled(40) * seeds(1); ++seed) {
      std::mt19937_64 random(seed);
      const auto run_from = [length = seed == 0 ? 0 : random() % 200](int first) {
        std::vector<int> run(length);
        std::iota(run.begin(), run.end(), first);
        return run;
      };
      std::vector<int> data = run_from(node.rank());
      const auto root = static_cast<Rank>(random() % 6);
      group.broadcast(std::span(data), root);
      EXPECT_EQ(data, run_from(root));
      data = run_from(-node.rank());
      group.all_reduce(std::span(data), Min());
      EXPECT_EQ(data, run_from(-5));
    }
  });
}

TEST(Group, CarriesDataLongerThanItsDefaultPiece) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 0) return;
    Group group(node, "group", {.participants = {1, 2}});
    std::vector<Word> data(20'000, node.rank());
    group.all_reduce(std::span(data), Sum());
    EXPECT_EQ(std::ranges::count(data, 3), data.size());
    EXPECT_EQ(group.broadcast(node.rank(), 2), 2);
  });
}

TEST(Group, AllRoundAlike) {
  static constexpr std::array kTerms = {1e16, 1.0, -1e16, 1.0, 1e-16, 1e-16};
  run_nodes(6, [](Node& node) {
    Group group(node, "group");
    const auto& [a, b, c, d, e, f] = kTerms;
    EXPECT_EQ(group.all_reduce(kTerms.at(node.rank()), Sum()), a + b + c + d + (e + f));
  });
}

/// x -> ax + b. Composing them is associative but not commutative, and 12 bytes divide no piece.
using Affine = std::array<std::uint32_t, 3>;

Affine compose(const Affine& f, const Affine& g) {
  return {f[0] * g[0], f[1] * g[0] + g[1], f[2] + g[2]};
}

TEST(Group, ReducesEveryLengthInTheOrderOfRanks) {
  for (const Rank nodes : {2, 3, 5, 8}) {
    run_nodes(nodes, [](Node& node) {
      Group group(node, "group", {.piece_bytes = 20'000});
      for (const std::uint32_t length : {1, 2, 3, 128, 129, 1400, 1667, 2501}) {
        std::vector<Affine> maps(length);
        std::vector<Affine> composed(length, {1, 0, 0});
        std::vector<double> terms(length);
        std::vector<double> sums(length);
        for (std::uint32_t at = 0; at < length; ++at) {
          for (Rank rank = 0; rank < node.size(); ++rank) {
            const Affine map = {2 * (at + rank) + 3, at + 7 * rank, 1};
            composed[at] = compose(composed[at], map);
            sums[at] += map[1];
            if (rank == node.rank()) terms[at] = (maps[at] = map)[1];
          }
        }
        group.all_reduce(std::span(maps), compose);
        group.all_reduce(std::span(terms), Sum());
        EXPECT_TRUE(maps == composed && terms == sums) << length << " on " << node.size();
      }
    });
  }
}

TEST(Group, AllGetTheSameBitsHoweverTheyCompute) {
  run_nodes(2, [](Node& node) {
    Group group(node, "group");
    const auto expect_same = [&](double result) {
      const auto bits = std::bit_cast<Word>(result);
      EXPECT_EQ(group.broadcast(bits, 0), bits);
    };
    const double mine = node.rank() == 0 ? 1 : 1e-30;
    for (const Rank odd : {0, 1}) {
      std::fesetround(node.rank() == odd ? FE_UPWARD : FE_TONEAREST);
      const double sum = group.all_reduce(mine, Sum());
      std::fesetround(FE_TONEAREST);
      expect_same(sum);
      const std::function<double(double, double)> erased = Sum();
      expect_same(node.rank() == odd ? group.all_reduce(mine, erased)
                                     : group.all_reduce(mine, Sum()));
    }
    const double nan = std::numeric_limits<double>::quiet_NaN();
    expect_same(group.all_reduce(node.rank() == 0 ? nan : -nan, Sum()));
    expect_same(group.all_reduce(mine, [&](double a, double b) { return a + b + node.rank(); }));
  });
}

TEST(Group, ShortAndLongCallsThatDifferMeet) {
  run_nodes(2, [](Node& node) {
    Group group(node, "group");
    std::vector<int> data(5000, 1);
    const std::span all(data);
    const std::vector<std::function<void()>> calls = {
        [&] { group.all_reduce(all.first(1), Sum()); },
        [&] { group.all_reduce(all.first(1000), Sum()); }, [&] { group.all_reduce(all, Sum()); },
        [&] { group.broadcast(all, 1); }};
    for (std::size_t first = 0; first < calls.size(); ++first) {
      for (std::size_t second = 0; second < calls.size(); ++second) {
        if (first == second) continue;
        EXPECT_THAT(thrown<UsageError>(calls[node.rank() == 0 ? first : second]),
                    HasSubstr("ranks 0 and 1 made different calls"));
      }
    }
    group.all_reduce(all, Sum());
    EXPECT_EQ(data, std::vector(5000, 2));
  });
}

TEST(Group, AnOperationThatThrowsInOneHalfChangesNothing) {
  run_nodes(3, [](Node& node) {
    Group group(node, "group");
    std::vector<int> data(5000, 1);
    data.back() = node.rank() == 2 ? -1 : 1;
    const std::vector<int> before = data;
    const auto add = [](int a, int b) {
      return b < 0 ? throw std::domain_error("negative") : a + b;
    };
    EXPECT_THAT(thrown<std::exception>([&] { group.all_reduce(std::span(data), add); }),
                HasSubstr(node.rank() == 2 ? "negative" : "threw on rank 2"));
    EXPECT_EQ(data, before);
    EXPECT_EQ(group.all_reduce(1, Sum()), 3);
  });
}

TEST(Group, CallsThatDifferChangeNothing) {
  run_nodes(3, [](Node& node) {
    Group group(node, "group", {.piece_bytes = 8});
    std::vector<int> data(5, node.rank());
    const std::span all(data);
    const std::vector<std::function<void()>> others = {
        [&] { group.all_reduce(all, Max()); },
        [&] { group.all_reduce(all.first(4), Sum()); },
        [&] { group.broadcast(all, 0); },
        [&] {
          std::array<float, 5> floats = {};
          group.all_reduce(std::span(floats), Sum());
        },
    };
    for (const auto& other : others) {
      const auto call = [&] { node.rank() == 2 ? other() : group.all_reduce(all, Sum()); };
      EXPECT_THAT(thrown<UsageError>(call), HasSubstr("ranks 0 and 2 made different calls"));
      EXPECT_EQ(data, std::vector(5, node.rank()));
    }
    EXPECT_EQ(group.all_reduce(node.rank(), Sum()), 3);
  });
}

int both(int a, int b) { return a & b; }
int either(int a, int b) { return a | b; }

/// Rank 0 passes `mine`, and rank 1 `yours`.
template <class Mine, class Yours>
void expect_to_differ(Node& node, Mine mine, Yours yours) {
  Group group(node, "group");
  const auto call = [&] {
    std::ignore = node.rank() == 0 ? group.all_reduce(3, mine) : group.all_reduce(6, yours);
  };
  EXPECT_THAT(thrown<UsageError>(call), HasSubstr("all_reduce with the operation"));
  EXPECT_EQ(group.all_reduce(3 + 3 * node.rank(), yours), 7);
}

TEST(Group, RefusesOperationsThatDiffer) {
  run_nodes(2, [](Node& node) {
    using Erased = std::function<int(int, int)>;
    expect_to_differ(node, std::bit_and<>(), std::bit_or<>());
    expect_to_differ(
        node, [](int a, int b) { return a & b; }, [](int a, int b) { return a | b; });
    expect_to_differ(node, both, either);
    expect_to_differ(node, Erased(std::bit_and<>()), Erased(std::bit_or<>()));
    expect_to_differ(node, Erased(both), Erased(either));
  });
}

TEST(Group, ABadRootOnOneNodeLeavesAllInStep) {
  run_nodes(2, [](Node& node) {
    Group group(node, "group");
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = group.broadcast(1, 7 * node.rank()); }),
                HasSubstr(node.rank() == 0 ? "different calls" : "takes no part"));
    EXPECT_EQ(group.broadcast(2 + node.rank(), 0), 2);
  });
}

TEST(Group, AnOperationThatThrowsLeavesNobodyWaiting) {
  run_nodes(2, [](Node& node) {
    Group group(node, "group");
    const auto refuse = [](int, int) -> int { throw std::domain_error("too big"); };
    EXPECT_THAT(thrown<std::exception>([&] { std::ignore = group.all_reduce(1, refuse); }),
                HasSubstr(node.rank() == 0 ? "too big" : "threw on rank 0"));
    const auto throw_int = [](int, int) -> int { throw 1; };
    EXPECT_ANY_THROW(std::ignore = group.all_reduce(1, throw_int));
    EXPECT_EQ(group.all_reduce(1, Sum()), 2);
  });
}

TEST(Group, RefusesBadInput) {
  run_nodes(1, [](Node& node) {
    EXPECT_THAT(thrown<UsageError>([&] { const Group none(node, "none", {.piece_bytes = 0}); }),
                HasSubstr("choose from 1"));
    Group group(node, "group", {.piece_bytes = 4});
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = group.broadcast(1, 1); }),
                HasSubstr("rank 1, which takes no part"));
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = group.all_reduce(1.0, Sum()); }),
                HasSubstr("raise its piece_bytes"));
    EXPECT_EQ(group.broadcast(1.5, 0), 1.5);
  });
}

}  // namespace
}  // namespace farside::testing
