// What tests/main.cpp does with a skipped test.

#include <gmock/gmock.h>

#include <filesystem>

#include "base/system.hpp"
#include "support/command.hpp"

namespace farside::testing {
namespace {

/// Runs the test below in a strict process of its own, where it skips for `reason`.
Outcome skip_strictly(const std::string& reason) {
  return run_command({"env", "FARSIDE_TEST_STRICT=1", "FARSIDE_SKIP_BECAUSE=" + reason,
                      std::filesystem::read_symlink("/proc/self/exe"), "--gtest_filter=Skips.*"});
}

TEST(Skips, AreListedAndFailAStrictRunUnlessExpected) {
  if (const auto reason = base::environment("FARSIDE_SKIP_BECAUSE")) GTEST_SKIP() << *reason;

  const Outcome expected = skip_strictly("root reads everything");
  EXPECT_EQ(expected.status, 0);
  EXPECT_THAT(expected.out, ::testing::ContainsRegex("skipped: Skips.*: root reads everything\n"));
  EXPECT_EQ(skip_strictly("a tool is missing").status, 1);
}

}  // namespace
}  // namespace farside::testing
