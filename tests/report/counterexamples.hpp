#pragma once

#include <gmock/gmock.h>

#include <farside/farside.hpp>
#include <fstream>

namespace farside::counterexamples {

/// The violation that a check must find. With FARSIDE_COUNTEREXAMPLES set to a folder, it is also
/// written there, to be read and looked at.
inline Violation violation_of(const CheckOptions& options, const std::function<void(Node&)>& body) {
  const CheckReport report = check(options, body);
  EXPECT_EQ(report.verdict, Verdict::kViolation) << report.cut_short;
  Violation violation = report.violation.value_or(Violation());
  if (const char* folder = secure_getenv("FARSIDE_COUNTEREXAMPLES")) {
    const std::string stem =
        std::string(folder) + "/" + ::testing::UnitTest::GetInstance()->current_test_info()->name();
    std::ofstream(stem + ".dot") << violation.picture;
    std::ofstream text(stem + ".txt");
    for (const std::string& step : violation.steps) text << step << '\n';
    text << "=> " << violation.reordering << '\n';
  }
  return violation;
}

/// The steps, a line each, without their files and lines.
inline std::string plain(const Violation& violation) {
  std::string text;
  for (std::string step : violation.steps) {
    for (std::size_t end = 0; (end = step.find("_test.cpp:")) != std::string::npos;) {
      const std::size_t start = step.rfind(' ', end);
      step.erase(start, step.find_first_of(" )", end) + (step[start + 1] == '(' ? 1 : 0) - start);
    }
    text += step + '\n';
  }
  return text;
}

/// Matches a text that has these parts, in this order.
MATCHER_P(HasParts, parts, "") {
  std::size_t at = 0;
  for (const std::string& part : parts) {
    at = arg.find(part, at);
    if (at == std::string::npos) {
      *result_listener << "which lacks \"" << part << '"';
      return false;
    }
    at += part.size();
  }
  return true;
}

inline auto has_parts(std::vector<std::string> parts) { return HasParts(std::move(parts)); }

}  // namespace farside::counterexamples
