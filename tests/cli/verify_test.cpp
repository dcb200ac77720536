// `farside verify` and `farside check --abstract`, as their users see them.

#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/verify/rows.hpp"
#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using Json = nlohmann::json;

TEST(VerifyCommand, TheTableGivesTheBoundAndClaimsNoProof) {
  const Outcome run = run_farside({"verify", "barrier", "--quick"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, ContainsRegex("object +bound +clients +executions +verdict +time\n"));
  EXPECT_THAT(run.out, ContainsRegex("Barrier +3 nodes, 3 calls a thread .* verified up to "));
  EXPECT_THAT(run.out, AllOf(Not(HasSubstr("prove")), Not(HasSubstr("Lock"))));
  EXPECT_EQ(run.err, "");
}

TEST(VerifyCommand, ARefutationShowsTheClientTheStepsAndThePromiseOnce) {
  const Outcome run = run_farside({"verify", "NodeLock", "--against", "StrongLock", "--quick"});
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, HasSubstr("rank 0: lock; unlock\n  rank 1: lock; unlock\n"));
  EXPECT_THAT(run.out, ContainsRegex("rank 0 \\(unlock\\) comes before .* rank 1 \\(lock\\)"));
  EXPECT_THAT(run.out, ContainsRegex("rank 0 passes a remote_fence \\(locks.cpp:[0-9]+\\)"));
  EXPECT_EQ(run.out.find("promises"), run.out.rfind("promises"));
}

TEST(VerifyCommand, JsonHasEachCase) {
  const Outcome run =
      run_farside({"verify", "WeakLock", "--against", "NodeLock", "--quick", "--json", "-j", "1"});
  EXPECT_EQ(run.status, 1) << run;
  const Json report = Json::parse(run.out);
  EXPECT_EQ(report["verdict"], "violation");
  EXPECT_EQ(report["cases"][0]["object"], "WeakLock");
  EXPECT_EQ(report["cases"][0]["violation"]["client"][0], "rank 0: lock; unlock");
}

TEST(VerifyCommand, ATimeLimitLeavesItIncomplete) {
  const Outcome run = run_farside({"verify", "KvStore", "--timeout", "0.05"});
  EXPECT_EQ(run.status, 3) << run;
  EXPECT_THAT(run.out, HasSubstr("incomplete: the time limit was reached"));
}

TEST(VerifyCommand, BadUsageNamesTheRemedy) {
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"verify", "Nothing"}, "Barrier, "},
      {{"verify", "WeakLock", "--against", "Nothing"}, "NodeLock"},
      {{"verify", "--against", "NodeLock"}, "needs an object"},
      {{"verify", "KvStore", "--against", "NodeLock"}, "leave out --against"},
      {{"verify", "Barrier", "--against", "NodeLock"}, "leave out --against"},
      {{"verify", "-j", "0"}, "-j"}};
  for (const auto& [line, remedy] : mistakes) {
    const Outcome run = run_farside(line);
    EXPECT_EQ(run.status, 2) << run;
    EXPECT_THAT(run.err, HasSubstr(remedy));
  }
}

TEST(VerifyCommand, AWorkerThatDiesIsAnErrorOfItsRowAlone) {
  std::vector<cli::Row> rows(2);
  rows[0].verify = [](auto) { return std::raise(SIGKILL), spec::VerifyReport(); };
  rows[1].verify = [](auto) { return spec::VerifyReport(); };
  cli::run_rows(rows, 2, {}, [](std::size_t) {});
  EXPECT_THAT(rows[0].error, HasSubstr("killed by signal 9"));
  EXPECT_FALSE(rows[0].is(Verdict::kVerified));
  EXPECT_TRUE(rows[1].is(Verdict::kVerified));
}

Outcome check_abstractly(const std::string& client, const Words& options = {}) {
  Words line = {"check", "-n", "2", "--abstract"};
  line.insert(line.end(), options.begin(), options.end());
  line.insert(line.end(), {"--", FARSIDE_TEST_PROGRAMS "/verify_clients", client});
  return run_farside(line);
}

TEST(CheckAbstract, AVerdictRestsOnTheSpecifications) {
  const Outcome run = check_abstractly("strong", {"-j", "2"});
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.out, AllOf(HasSubstr("rests on the objects' spec"), Not(HasSubstr("warning"))));
}

TEST(CheckAbstract, ACounterexampleShowsCallsAndNotFacts) {
  EXPECT_EQ(
      run_farside({"check", "-n", "2", FARSIDE_TEST_PROGRAMS "/verify_clients", "weak"}).status, 0);
  for (const Words& options : {Words{}, Words{"-j", "2"}, Words{"--sample", "500"}}) {
    const Outcome run = check_abstractly("weak", options);
    EXPECT_EQ(run.status, 1) << run;
    EXPECT_THAT(run.out, AllOf(HasSubstr("rank 0 calls lock.unlock()"), Not(HasSubstr("lock's"))));
  }
}

TEST(CheckAbstract, AViolationReplays) {
  const Json found = Json::parse(check_abstractly("weak", {"--json"}).out);
  EXPECT_EQ(found["abstract"], true);
  EXPECT_THAT(found["violation"]["replay_command"], HasSubstr(" --abstract "));
  const std::string token = found["violation"]["replay"];
  const Json again = Json::parse(check_abstractly("weak", {"--json", "--replay", token}).out);
  EXPECT_EQ(again["violation"], found["violation"]);
}

TEST(CheckAbstract, ADeadlockNamesTheCall) {
  const Outcome run = check_abstractly("stuck");
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_THAT(run.out, ContainsRegex("rank 1 waits for ever at .*, in phase.arrive_and_wait"));
  EXPECT_THAT(run.out, Not(HasSubstr("phase's")));
}

}  // namespace
}  // namespace farside::testing
