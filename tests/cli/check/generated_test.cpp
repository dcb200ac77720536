// The checker against real runs, on random programs. `generated_program SEED show` prints one.

#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "support/command.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::Contains;
using Json = nlohmann::json;

/// By the thread's name.
using Hashes = std::map<std::string, std::uint64_t>;

constexpr std::uint64_t kUsualSeeds = 30;
constexpr int kRealRuns = 3;
constexpr int kThreads = 4;

/// Calls `test` for each seed, on all cores, until one fails.
void for_each_seed(const std::function<void(std::uint64_t)>& test) {
  std::atomic<std::uint64_t> next = first_seed();
  const std::uint64_t end = first_seed() + seeds(kUsualSeeds);
  const auto work = [&] {
    for (std::uint64_t seed = next++; seed < end && !::testing::Test::HasFailure(); seed = next++) {
      SCOPED_TRACE("FARSIDE_TEST_FIRST_SEED=" + std::to_string(seed));
      EXPECT_NO_THROW(test(seed));
    }
  };
  std::vector<std::jthread> workers;
  for (unsigned core = 1; core < std::thread::hardware_concurrency(); ++core)
    workers.emplace_back(work);
  work();
}

Outcome launch(Words line, std::uint64_t seed, const Words& options) {
  line.insert(line.end(),
              {"-n", "2", "--", FARSIDE_TEST_PROGRAMS "/generated_program", std::to_string(seed)});
  line.insert(line.end(), options.begin(), options.end());
  return run_farside(line);
}

Json check(std::uint64_t seed, const Words& options = {}) {
  return Json::parse(launch({"check", "--json"}, seed, options).out);
}

Hashes run(std::uint64_t seed, int schedule, Words options = {}) {
  options.insert(options.end(), {"schedule", std::to_string(seed * kRealRuns + schedule)});
  const Outcome outcome = launch({"run"}, seed, options);
  EXPECT_EQ(outcome.status, 0) << outcome;
  Hashes hashes;
  std::istringstream lines(outcome.out);
  for (std::string name; lines >> name;) lines >> hashes[name];
  EXPECT_GE(hashes.size(), 2U) << outcome;
  return hashes;
}

void expect_verified_with_real_outcomes(std::uint64_t seed, int runs, const Words& options = {}) {
  const Json report = check(seed, options);
  ASSERT_EQ(report.at("verdict"), "verified") << report.dump(2);
  const auto outcomes = report.at("outcomes").get<std::set<Hashes>>();
  for (int schedule = 0; schedule < runs; ++schedule) {
    EXPECT_THAT(outcomes, Contains(run(seed, schedule, options)));
  }
}

void expect_failed_expectation(std::uint64_t seed, const Words& options) {
  const Json report = check(seed, options);
  ASSERT_EQ(report.at("verdict"), "violation") << report.dump(2);
  EXPECT_EQ(report.at("violation").at("kind"), "expectation") << report.dump(2);
}

TEST(GeneratedPrograms, EveryRealOutcomeIsAmongTheCheckedOnes) {
  for_each_seed([](std::uint64_t seed) { expect_verified_with_real_outcomes(seed, kRealRuns); });
}

TEST(GeneratedPrograms, ForbiddingARealOutcomeIsAViolation) {
  for_each_seed([](std::uint64_t seed) {
    Hashes real = run(seed, 0);
    Words options = {"forbid"};
    for (int thread = 0; thread < kThreads; ++thread) {
      options.push_back(std::to_string(real["thread" + std::to_string(thread)]));
    }
    expect_failed_expectation(seed, options);
  });
}

TEST(GeneratedPrograms, APatternIsVerifiedUnlessItIsBroken) {
  for_each_seed([](std::uint64_t seed) {
    constexpr std::array kPatterns = {"mutex", "flag", "global", "view"};
    const std::string pattern = kPatterns[seed % kPatterns.size()];
    SCOPED_TRACE("with " + pattern);
    expect_verified_with_real_outcomes(seed, 1, {"with", pattern});
    expect_failed_expectation(seed, {"with", pattern, "broken"});
  });
}

}  // namespace
}  // namespace farside::testing
