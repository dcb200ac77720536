#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "litmus/corpus.hpp"
#include "support/command.hpp"

namespace farside::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Outcome launch(const std::string& nodes, const Words& tests) {
  Words words = {"run",    "-n",    nodes, "--",           FARSIDE_COMMAND,
                 "litmus", "--run", "shm", "--iterations", "50"};
  for (const std::string& test : tests) words.push_back(corpus_path("rdma/" + test + ".litmus"));
  return run_farside(words);
}

TEST(Launched, EachProcessIsANodeAndOnlyOnePrints) {
  const Outcome outcome = launch("3", {"SB-cpu", "MP-third-node", "SB-polls"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(lines_of(outcome.out), Contains(StartsWith("Passed")).Times(3));
}

TEST(Launched, TooFewNodesIsAnError) {
  const Outcome outcome = launch("2", {"MP-third-node"});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("the test needs 3 nodes and the job has 2"));
}

}  // namespace
}  // namespace farside::testing
