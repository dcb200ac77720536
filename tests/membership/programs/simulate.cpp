// simulate RUNS [NODES [FIRST_SEED]]
//
// Runs that many seeds, each with NODES nodes, or with 2 to 16 if that is 0 or left out.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "membership/simulation/simulation.hpp"

int main(int argc, char** argv) {
  const auto argument = [&](int index) {
    return index < argc ? std::strtoull(argv[index], nullptr, 10) : 0;
  };
  if (argument(1) == 0 || argument(2) == 1 || argument(2) > 4096) {
    fmt::print(stderr, "usage: simulate RUNS [NODES [FIRST_SEED]]\n");
    return 2;
  }
  farside::testing::SimulationResult total;
  int violations = 0;
  for (std::uint64_t seed = argument(3); seed < argument(3) + argument(1); ++seed) {
    const auto result = farside::testing::simulate(seed, static_cast<farside::Rank>(argument(2)));
    total.packets += result.packets;
    total.views += result.views;
    total.most_links = std::max(total.most_links, result.most_links);
    if (!result.violation.empty() && ++violations <= 20) {
      fmt::print("seed {}: {}\n", seed, result.violation);
    }
  }
  fmt::print("{} simulated runs, {} packets, {} views, at most {} links of a node: {} violations\n",
             argument(1), total.packets, total.views, total.most_links, violations);
  return violations == 0 ? 0 : 1;
}
