#include "membership/simulation/simulation.hpp"

#include <gmock/gmock.h>

#include <utility>

#include "support/seeds.hpp"

namespace farside::testing {
namespace {

TEST(Simulation, OfSmallJobsFindsNothingWrong) {
  std::uint64_t views = 0;
  for (std::uint64_t seed = 0; seed < seeds(4000); ++seed) {
    const SimulationResult result = simulate(seed);
    ASSERT_EQ(result.violation, "") << "seed " << seed;
    views += result.views;
  }
  EXPECT_GT(views, 0U);
}

TEST(Simulation, OfLargerJobsFindsNothingWrong) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    ASSERT_EQ(simulate(seed, 100).violation, "") << "seed " << seed;
  }
}

/// A firewall rejects rank 0's connections for 5 s. Meanwhile one rank is stopped for longer than
/// the failure time-out, and all the others finish. Some are gone before rank 0 hears their
/// goodbye.
Script finish_around_a_stopped_rank(Rank size, Rank stopped) {
  using namespace std::chrono_literals;
  Script script = {.size = size, .expectation = Script::Expectation::kNoLoss, .latency = 1ms};
  script.actions = {{.kind = Action::Kind::kPartition,
                     .duration = 5s,
                     .side = std::vector<bool>(size),
                     .rejects = true},
                    {.kind = Action::Kind::kPause, .rank = stopped, .at = 2s, .duration = 80s}};
  for (Rank rank = 0; rank < size; ++rank) {
    if (rank == stopped) continue;
    script.actions.push_back({.kind = Action::Kind::kLeave, .rank = rank, .at = 1500ms});
  }
  return script;
}

TEST(Simulation, ALeavingNodeWaitsForAStoppedPeerAfterGivingUpOnASilentOne) {
  for (const Rank size : {3, 6, 12}) {
    for (Rank stopped = 1; stopped < size; ++stopped) {
      for (std::uint64_t seed = 0; seed < 10; ++seed) {
        ASSERT_EQ(simulate(finish_around_a_stopped_rank(size, stopped), seed).violation, "")
            << size << " nodes, rank " << stopped << " stopped, seed " << seed;
      }
    }
  }
}

TEST(Simulation, IsDecidedByItsSeed) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(simulate(seed).packets, simulate(seed).packets);
  }
}

TEST(Simulation, CatchesEachPlantedFault) {
  for (const auto& [defect, symptom] :
       {std::pair(Defect::kRefusalIsDeath, "two sides"),
        std::pair(Defect::kVoterForgets, "two sides"),
        std::pair(Defect::kViewIsAltered, "two views"), std::pair(Defect::kGapIsHidden, "hang"),
        std::pair(Defect::kSilenceIsHidden, "hang"),
        std::pair(Defect::kCloseOvertakes, "disorder")}) {
    constexpr std::uint64_t kMostSeeds = 20'000;
    std::uint64_t seed = 0;
    while (seed < kMostSeeds && !simulate(seed, 0, defect).violation.starts_with(symptom)) ++seed;
    EXPECT_LT(seed, kMostSeeds) << "defect " << static_cast<int>(defect);
  }
}

}  // namespace
}  // namespace farside::testing
