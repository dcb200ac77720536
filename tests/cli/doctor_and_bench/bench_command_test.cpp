// The shape of what `farside bench` prints. No test here depends on how long anything takes.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void expect_a_measurement(const nlohmann::json& row) {
  SCOPED_TRACE(row.dump());
  const auto number = [&](const char* field) { return row.at(field).get<double>(); };
  EXPECT_NE(row.at("operation").get<std::string>(), "");
  EXPECT_EQ(number("nodes"), row.at("name") == "crowded-barrier" ? 8 : 2);
  EXPECT_GT(number("p10_ns"), 0);
  EXPECT_LE(number("p10_ns"), number("median_ns"));
  EXPECT_LE(number("median_ns"), number("p90_ns"));
  EXPECT_GE(number("samples"), 5);
  EXPECT_GE(number("operations"), 1);
  EXPECT_EQ(row.contains("handovers"), row.at("name") == "contended-lock");
}

void expect_refusal(const Words& arguments, const std::string& cause) {
  const Outcome outcome = run_farside(arguments);
  EXPECT_EQ(outcome.status, 2) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

TEST(BenchCommand, JsonIsOneObjectWithEveryRow) {
  const Outcome outcome =
      run_farside({"bench", "--json", "--fabric", "shm", "--milliseconds", "1"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto report = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(report.at("fabric").get<std::string>(), "shm");
  Words names;
  for (const nlohmann::json& row : report.at("rows")) {
    names.push_back(row.at("name").get<std::string>());
    expect_a_measurement(row);
  }
  EXPECT_THAT(names,
              ElementsAre("put", "get", "fetch-add", "ping-pong", "barrier", "crowded-barrier",
                          "lock", "contended-lock", "block-put", "call", "ring", "kv-get"));
}

TEST(BenchCommand, PrintsALineForEachChosenRow) {
  const Outcome outcome = run_farside({"bench", "--milliseconds", "1", "lock", "get"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(lines_of(outcome.out), ElementsAre(StartsWith("lock "), StartsWith("get ")));
}

TEST(BenchCommand, RefusesBadUsageBeforeMeasuring) {
  expect_refusal({"bench", "put", "teleport"}, "no row 'teleport'");
  expect_refusal({"bench", "--json", "--fabric", "pigeon"}, "no fabric 'pigeon'");
  expect_refusal({"bench", "--milliseconds", "0"}, "--milliseconds takes 1 to");
  expect_refusal({"bench", "--as-node"}, "exactly one ROW");
}

TEST(BenchCommand, ANodeNeedsAJobOfTheRowsSize) {
  const Outcome outcome = run_farside({"bench", "--as-node", "put"});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("needs 2 nodes"));
}

}  // namespace
}  // namespace farside::testing
