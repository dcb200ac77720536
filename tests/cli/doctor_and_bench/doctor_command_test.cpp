#include <gmock/gmock.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "support/hosts.hpp"

namespace farside::testing {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(DoctorCommand, PassesOnAMachineWithOrWithoutACard) {
  const Outcome outcome = run_farside({"doctor", "--json", "--seconds", "30"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto all = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(all.at("ok"), true);
  Words topics;
  for (const auto& finding : all.at("findings")) topics.push_back(finding.at("topic"));
  for (const char* topic : {"device", "memlock", "open files", "ofi", "PMIx", "self-test"}) {
    EXPECT_THAT(topics, Contains(topic));
  }
}

TEST(DoctorCommand, PrintsOneMatrixUnderALauncher) {
  const Outcome outcome = run_farside({"run", "-n", "3", FARSIDE_COMMAND, "doctor"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(lines_of(outcome.out),
              Contains(ContainsRegex("^  [0-2] [^ ]+( +[0-9.]+){3}$")).Times(3));
}

TEST(DoctorCommand, RefusesABadLimit) {
  EXPECT_EQ(run_farside({"doctor", "--seconds", "0"}).status, 2);
}

#ifdef FARSIDE_HAVE_VERBS
TEST(DoctorCommand, FailsWhenThePairsDo) {
  const Outcome outcome = run_farside({"run", "-n", "2", "--fabric", "verbs", "env",
                                       "FARSIDE_VERBS_DEVICE=absent", FARSIDE_COMMAND, "doctor"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("FAILED   FAILED"));
}
#endif

#ifdef FARSIDE_HAVE_OFI
/// What rank 0 says when each host runs the doctor.
Outcome doctor_on(const Hosts& hosts, const std::string& seconds) {
  std::deque<Subprocess> nodes;
  for (int host = 0; host < hosts.size(); ++host) {
    nodes.emplace_back(
        hosts.on(host, {"FARSIDE_RANK=" + std::to_string(host), "FARSIDE_SIZE=3",
                        "FARSIDE_FABRIC=ofi", "FARSIDE_RENDEZVOUS=" + Hosts::address(0) + ":7000",
                        "FARSIDE_SECRET=a secret of these test hosts", FARSIDE_COMMAND, "doctor",
                        "--json", "--seconds", seconds}));
  }
  return nodes.front().finish();
}

TEST(DoctorCommand, TestsEveryPairOfHosts) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Outcome outcome = doctor_on(Hosts(3), "30");
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto all = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(all.at("hosts").get<Words>(), (Words{"host0", "host1", "host2"}));
  EXPECT_EQ(all.at("pairs").size(), 9);
  for (const auto& pair : all.at("pairs")) EXPECT_GT(pair.at("read_ns").get<long>(), 0);
}

TEST(DoctorCommand, NamesHostsThatCannotConnect) {
  FARSIDE_SKIP_WITHOUT_HOSTS();
  const Hosts hosts(3);
  hosts.cut(1, 2);
  const Outcome outcome = doctor_on(hosts, "1");
  EXPECT_EQ(outcome.status, 1);
  // The words are those of whichever rank runs out of time first. Each names both ends.
  EXPECT_THAT(outcome.err, ContainsRegex("ranks 1(-|, )2 did not|rank 1 is calling rank 2|"
                                         "rank 2 is calling rank 1"));
}
#endif

}  // namespace
}  // namespace farside::testing
