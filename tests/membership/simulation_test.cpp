#include "membership/simulation/simulation.hpp"

#include <gmock/gmock.h>

#include <utility>

#include "support/seeds.hpp"

namespace farside::testing {
namespace {

TEST(Simulation, OfSmallJobsFindsNothingWrong) {
  std::uint64_t views = 0;
  for (std::uint64_t seed = 0; seed < seeds(4000); ++seed) {
    const Verdict verdict = simulate(seed);
    ASSERT_EQ(verdict.violation, "") << "seed " << seed;
    views += verdict.views;
  }
  EXPECT_GT(views, 0U);
}

TEST(Simulation, OfLargerJobsFindsNothingWrong) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    ASSERT_EQ(simulate(seed, 100).violation, "") << "seed " << seed;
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
        std::pair(Defect::kNewsOvertakes, "disorder")}) {
    constexpr std::uint64_t kMostSeeds = 20'000;
    std::uint64_t seed = 0;
    while (seed < kMostSeeds && !simulate(seed, 0, defect).violation.starts_with(symptom)) ++seed;
    EXPECT_LT(seed, kMostSeeds) << "defect " << static_cast<int>(defect);
  }
}

}  // namespace
}  // namespace farside::testing
