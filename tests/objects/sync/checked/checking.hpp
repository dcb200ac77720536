#pragma once

// Runs a test's program under the checker.

#include <gtest/gtest.h>

#include <farside/farside.hpp>
#include <functional>
#include <set>

#include "farside/check.hpp"

namespace farside::testing {

using Body = std::function<void(Node&)>;
using Outcomes = std::set<farside::Outcome>;

/// Expects `body` to be verified without a warning, and returns its outcomes.
inline Outcomes verify(Rank nodes, const Body& body) {
  const CheckReport report = check({.nodes = nodes}, body);
  EXPECT_EQ(report.verdict, Verdict::kVerified)
      << (report.violation ? report.violation->message : report.cut_short);
  EXPECT_GT(report.executions, 0U);
  for (const Warning& warning : report.warnings) ADD_FAILURE() << warning.message;
  return report.outcomes;
}

/// Expects an execution of `body` to fail an `expect`.
inline void refute(Rank nodes, const Body& body) {
  const CheckReport report = check({.nodes = nodes}, body);
  if (!report.violation) FAIL() << "no violation in " << report.executions << " executions";
  EXPECT_EQ(report.violation->kind, Violation::Kind::kExpectation) << report.violation->message;
}

/// The allocator's collector visits the row of every thread that a node may have, so this allows
/// only one.
inline Outcomes verify_recovery(Rank nodes, const Body& body) {
  const CheckReport report =
      check({.nodes = nodes, .max_threads = 1, .max_executions = 20'000}, body);
  EXPECT_EQ(report.verdict, Verdict::kVerified)
      << (report.violation ? report.violation->message : report.cut_short);
  EXPECT_TRUE(report.warnings.empty());
  return report.outcomes;
}

}  // namespace farside::testing
