// Each object is verified alone. Here, what that is meant to imply is tried on whole programs:
// their code has no outcome that the specifications forbid.

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "check/instrumentation.hpp"
#include "spec/agreement/mixed_client.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using Outcomes = std::set<Outcome>;

/// Nothing for a client that they let deadlock.
std::optional<Outcomes> specified_outcomes(const MixedClient& client) {
  const CheckReport report = client.check(true);
  if (report.violation && report.violation->kind == Violation::Kind::kDeadlock) return std::nullopt;
  EXPECT_EQ(report.verdict, Verdict::kVerified)
      << client.text() << (report.violation ? report.violation->message : report.cut_short);
  return report.outcomes;
}

TEST(Agreement, TheCodeHasOnlyOutcomesThatTheSpecificationsAllow) {
  constexpr std::uint64_t kUsual = 100;
  std::uint64_t clients = 0;
  std::uint64_t looser = 0;
  std::uint64_t executions = 0;
  std::uint64_t seed = 0;
  for (; clients < seeds(kUsual); ++seed) {
    ASSERT_LT(seed, 2 * clients + kUsual) << "most clients deadlock";
    const MixedClient client(seed);
    const std::optional<Outcomes> allowed = specified_outcomes(client);
    if (!allowed) continue;
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + client.text());
    const CheckReport real = client.check(false);
    ASSERT_EQ(real.verdict, Verdict::kVerified);
    for (const Outcome& outcome : real.outcomes) {
      ASSERT_TRUE(allowed->contains(outcome)) << ::testing::PrintToString(outcome);
    }
    ++clients;
    if (allowed->size() > real.outcomes.size()) ++looser;
    executions += real.executions;
  }
  EXPECT_TRUE(looser > 0 || clients < kUsual) << "no specification is looser than its code";
  std::cout << clients << " clients, " << executions << " executions of their code; " << looser
            << " have more outcomes when abstract; " << seed - clients << " others deadlock\n";
}

bool some_client_shows_an_unfenced_barrier() {
  constexpr std::uint64_t kMostSeeds = 1000;
  for (std::uint64_t seed = 0; seed < kMostSeeds; ++seed) {
    const MixedClient client(seed);
    if (client.text().find("Barrier") == std::string::npos) continue;
    const std::optional<Outcomes> allowed = specified_outcomes(client);
    if (!allowed) continue;
    const checker::FenceMutation mutation([&](checker::Ordering call, Where where) {
      return call == checker::Ordering::kGlobalFence &&
             std::string_view(where.file_name()).ends_with("objects/sync/barrier.cpp");
    });
    if (!std::ranges::includes(*allowed, client.check(false).outcomes)) return true;
  }
  return false;
}

TEST(Agreement, EndsWhenTheBarrierLosesItsFence) {
  EXPECT_TRUE(some_client_shows_an_unfenced_barrier());
}

}  // namespace
}  // namespace farside::testing
