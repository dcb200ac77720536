// Which queue pairs exist, by the kernel's list and not by the library's counters.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "base/system.hpp"
#include "farside/objects/topology.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

constexpr Rank kNodes = 6;

/// For each queue pair, the node that holds it and the node that holds its other end.
using Ends = std::multiset<std::pair<Rank, Rank>>;

/// The word after `name` in a line of `rdma`.
std::string field(const std::string& line, const std::string& name) {
  std::istringstream words(line);
  std::string word;
  while (words >> word && word != name) {
  }
  return words >> word ? word : "none";
}

Ends kernel_list(const std::deque<Subprocess>& nodes) {
  const Outcome listing = run_command({"rdma", "resource", "show", "qp"});
  EXPECT_EQ(listing.status, 0) << listing;
  std::map<std::string, Rank> holders;  // by the number of the queue pair
  std::vector<std::pair<Rank, std::string>> far_numbers;
  for (const std::string& line : lines_of(listing.out)) {
    for (Rank rank = 0; const Subprocess& node : nodes) {
      // The kernel names the thread that made it.
      const std::string task = "/proc/" + std::to_string(node.pid()) + "/task/";
      if (std::filesystem::exists(task + field(line, "pid"))) {
        holders[field(line, "lqpn")] = rank;
        far_numbers.emplace_back(rank, field(line, "rqpn"));
      }
      ++rank;
    }
  }
  Ends ends;
  for (const auto& [rank, far] : far_numbers) {
    ends.emplace(rank, holders.contains(far) ? holders[far] : -1);
  }
  return ends;
}

TEST(KernelQueuePairs, NoneExistsToAPeerThatWasNeverAddressed) {
  if (base::environment("FARSIDE_FABRIC") != "verbs") GTEST_SKIP() << "needs a verbs device";
  std::deque<Subprocess> nodes;
  for (const JobOptions& node : job_of(kNodes)) {
    nodes.emplace_back(
        Words{"env", "FARSIDE_JOB=" + node.name, "FARSIDE_RANK=" + std::to_string(nodes.size()),
              "FARSIDE_SIZE=" + std::to_string(kNodes), "FARSIDE_FAILURE_TIMEOUT_MS=30000",
              FARSIDE_TEST_PROGRAMS "/placement_node"});
  }
  Ends expected;
  const auto addresses = [&](Rank from, Rank to) { expected.insert({{from, to}, {to, from}}); };
  const auto compare_after_step = [&](std::size_t step) {
    for (const Subprocess& node : nodes) node.await_lines(step);
    EXPECT_EQ(kernel_list(nodes), expected) << "after step " << step;
    for (const Subprocess& node : nodes) kill(node.pid(), SIGUSR1);
  };

  compare_after_step(1);
  const Topology topology(kNodes, 2);
  for (Rank rank = 0; rank < kNodes; ++rank) {
    for (const Rank peer : topology.preferred(rank)) addresses(rank, peer);
  }
  compare_after_step(2);
  addresses(0, 3);
  compare_after_step(3);
  for (Subprocess& node : nodes) {
    const Outcome outcome = node.finish();
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

}  // namespace
}  // namespace farside::testing
