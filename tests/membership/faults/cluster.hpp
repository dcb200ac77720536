#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "farside/types.hpp"
#include "support/command.hpp"
#include "support/hosts.hpp"

namespace farside::testing {

/// A job whose nodes the test starts one by one, so that no launcher steps in when one fails.
/// On `ofi` each node has a host of its own; on other fabrics they share this machine.
class Cluster {
 public:
  /// FARSIDE_FABRIC, else those that need no device.
  static Words fabrics();

  /// Why that fabric cannot be tested here, if so.
  static std::optional<std::string> obstacle(const std::string& fabric);

  /// A command for each rank. Its leading words of the form NAME=VALUE go into its environment.
  Cluster(const std::string& fabric, const std::vector<Words>& commands);

  [[nodiscard]] Rank size() const { return static_cast<Rank>(pids_.size()); }
  [[nodiscard]] Ranks all_but(const Ranks& some) const;
  [[nodiscard]] const Hosts& hosts() const { return hosts_.value(); }

  /// What a node has printed so far.
  [[nodiscard]] Words lines(Rank rank) const { return nodes_[rank].await_lines(0); }
  [[nodiscard]] bool has_ended(Rank rank) const { return process_state(pids_[rank]) == 'X'; }

  void signal(Rank rank, int signal) const;
  /// Returns when the node stands still.
  void stop(Rank rank) const;

  /// Waits for all nodes. Fails the test if one hangs, or if anything of the job is left.
  std::vector<Outcome> finish();

 private:
  void expect_nothing_left() const;

  std::string name_;
  std::optional<Hosts> hosts_;
  std::deque<Subprocess> nodes_;
  std::vector<pid_t> pids_;
};

/// All that the nodes printed, or the end of it, for a test that fails.
std::string transcript(const std::vector<Outcome>& outcomes);

/// A test whose parameter is a fabric. It is skipped where that cannot be had.
class OnFabric : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const auto why = Cluster::obstacle(GetParam())) GTEST_SKIP() << *why;
  }
};

}  // namespace farside::testing

#define FARSIDE_ON_FABRICS(suite, fabrics)                          \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::ValuesIn(fabrics), \
                           [](const auto& fabric) { return fabric.param; })
