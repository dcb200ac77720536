#pragma once

#include <gmock/gmock.h>

#include "farside/check.hpp"
#include "farside/core.hpp"

namespace farside::testing {

using Body = std::function<void(Node&)>;
using Kind = Violation::Kind;
using Values = std::set<Word>;
using ::testing::HasSubstr;

inline CheckReport verified(Rank nodes, const Body& body) {
  CheckReport report = check({.nodes = nodes}, body);
  EXPECT_EQ(report.verdict, Verdict::kVerified)
      << (report.violation ? report.violation->message : report.cut_short);
  return report;
}

/// All that the body can observe as "v".
inline Values values(Rank nodes, const Body& body) {
  Values seen;
  for (const farside::Outcome& outcome : verified(nodes, body).outcomes)
    seen.insert(outcome.at("v"));
  return seen;
}

/// Expects a violation of this kind, and the same from its replay.
inline void violates(Kind kind, CheckOptions options, const Body& body) {
  const CheckReport report = check(options, body);
  const Violation found = report.violation.value_or(Violation{.message = report.cut_short});
  ASSERT_EQ(report.verdict, Verdict::kViolation) << found.message;
  EXPECT_EQ(found.kind, kind) << found.message;
  options.replay = found.replay;
  EXPECT_EQ(check(options, body).violation.value_or(Violation()).message, found.message);
}

inline void stops(std::string_view reason, const CheckOptions& options, const Body& body) {
  const CheckReport report = check(options, body);
  EXPECT_EQ(report.verdict, Verdict::kIncomplete) << report.violation.value_or(Violation()).message;
  EXPECT_THAT(report.cut_short, HasSubstr(std::string(reason)));
}

}  // namespace farside::testing
