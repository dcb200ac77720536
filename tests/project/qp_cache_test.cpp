#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "cache.hpp"
#include "figures.hpp"

namespace qp_cache {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::Pointwise;

constexpr double kNoise = 0.006;

std::string source_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(FARSIDE_SOURCE_DIR "/" + path).rdbuf();
  return text.str();
}

TEST(QpCache, DropsTheLeastRecentlyUsed) {
  Cache cache(2, 3);
  std::string outcomes;
  for (const unsigned pair : {0U, 1U, 0U, 2U, 0U, 1U, 2U, 0U})
    outcomes += cache.use(pair) ? 'H' : 'm';
  EXPECT_EQ(outcomes, "mmHmHmmm");
}

TEST(QpCache, EqualLoadsHitAsOftenAsTheCacheHoldsOfThem) {
  const std::vector<double> loads(1000, 1.0);
  EXPECT_NEAR(hit_rate(loads, 250), 0.25, kNoise);
  EXPECT_NEAR(hit_rate(loads, 900), 0.9, kNoise);
  EXPECT_EQ(hit_rate(loads, 1000), 1);
  EXPECT_EQ(hit_rate(std::vector<double>{0, 3, 0, 1e-4, 0}, 2), 1);
}

TEST(QpCache, UnequalLoadsHitAsTheExactFormulasSay) {
  const std::vector<double> p = {0.6, 0.3, 0.1};
  EXPECT_NEAR(hit_rate(p, 1), 0.36 + 0.09 + 0.01, kNoise);
  // A cache of two holds i and then j with the chance p[i] p[j] / (1 - p[i]).
  double expected = 0;
  for (const double first : p) {
    for (const double second : p) {
      if (first != second) expected += first * second / (1 - first) * (first + second);
    }
  }
  EXPECT_NEAR(hit_rate(p, 2), expected, kNoise);
}

TEST(QpCache, TrafficFollowsThePlacementInBothDirections) {
  const Traffic uniform = traffic_of(16, std::nullopt, 0);
  EXPECT_THAT(uniform.to, Each(DoubleNear(1.0 / 16, 0.015)));
  EXPECT_THAT(uniform.from, Each(DoubleNear(1.0 / 16, 0.015)));

  const Traffic star = traffic_of(4, farside::Topology({{2}, {0}, {3}, {0}}), 0.8);
  EXPECT_THAT(star.to, Pointwise(DoubleNear(0.01), {0.05, 0.05, 0.85, 0.05}));
  EXPECT_THAT(star.from, Pointwise(DoubleNear(0.01), {0.05, 0.85, 0.05, 0.85}));
}

TEST(QpCache, EachThreadAndDirectionHasAQueuePairAndEachMissCosts) {
  const Traffic traffic = {.to = std::vector(10, 0.1), .from = std::vector(10, 0.1)};
  const Parameters nic = {.cache_size = 20, .hit_ns = 10, .miss_ns = 40};
  EXPECT_EQ(estimate(traffic, 1, nic).hit_rate, 1);
  EXPECT_NEAR(estimate(traffic, 1, nic).million_requests, 1000.0 / (2 * 10), 1e-9);
  EXPECT_NEAR(estimate(traffic, 4, nic).hit_rate, 0.25, kNoise);
  EXPECT_NEAR(estimate(traffic, 4, nic).million_requests, 1000 / (2 * (10 + 0.75 * 40)), 0.1);
}

TEST(QpCache, TheManualShowsWhatTheModelGives) {
  const std::vector<Row> rows = study({});
  EXPECT_EQ(source_file("docs/qp-cache.svg"), plot(rows, {}))
      << "bench/qp_cache/README.md says how to redraw it";
  EXPECT_THAT(source_file("bench/qp_cache/README.md"), ::testing::HasSubstr(table(rows)));
}

}  // namespace
}  // namespace qp_cache
