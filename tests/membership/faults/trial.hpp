#pragma once

// The tests in this folder kill, stop and cut off the nodes of real jobs, and check what the others
// see. No run may hang, crash, see a wrong value, or leave a process, a segment or a socket behind.
//
// `make test` runs a few seeds of each test. These variables change that:
//   FARSIDE_TEST_SEEDS       runs of each test; it also lengthens the pauses and prints the delays
//   FARSIDE_TEST_FIRST_SEED  where the seeds start; a run that fails prints its own
//   FARSIDE_FABRIC           only this fabric; the default is shm and ofi
// A seed fixes the workload, the number of nodes, the victim and the delay before the fault. It
// does not fix the scheduler, so repeat a seed with --gtest_repeat.
//
// On ofi each node has a host made of network namespaces (support/hosts.hpp). That needs iproute2,
// nftables, and either root or unprivileged user namespaces; without them those tests are skipped.
//
// To test another object, put a class derived from Workload in programs/fault_node/workloads/, and
// pass it to `register_workload`. The kills and partitions then take it in turn.

#include <map>
#include <optional>
#include <string>

#include "membership/faults/cluster.hpp"
#include "membership/faults/seeds.hpp"

namespace farside::testing {

/// A line that programs/fault_node prints.
struct NodeEvent {
  Clock::time_point when;
  std::string details;
};

/// A workload on a cluster, and what must hold of it whatever the fault.
class Trial {
 public:
  struct Plan {
    std::string fabric;
    std::string workload;
    Rank size = 3;
    Words environment = {};
    Words arguments = {};  ///< For every node.
    std::map<Rank, std::string> own_argument = {};
  };

  static const Words& workloads();

  /// Workloads take turns by the seed, on 3 or 4 nodes.
  static Plan plan(const std::string& fabric, Choices& choices);

  explicit Trial(const Plan& plan);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  /// Adds the nodes' output to a test that has failed.
  ~Trial();

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] std::vector<NodeEvent> events(Rank rank, const std::string& kind) const;

  /// Waits until these nodes, and no others, have done a round of work together, or one has ended.
  void await_work(const Ranks& team) const;

  /// Tells the nodes to finish, and waits for them. None may hang, crash or see a wrong value.
  void finish();

  /// The nodes other than `victim` worked on together and finished. Each had an error that names
  /// the victim and a cause, not before `fault` and not long after, and none that names another.
  void expect_survival(Rank victim, Clock::time_point fault, Delays& delays) const;

  /// All nodes finished without an error.
  void expect_no_loss() const;

 private:
  Plan plan_;
  Cluster cluster_;
  std::vector<Outcome> outcomes_;
  bool had_failed_;
};

/// Far above the failure time-out, as a test must pass on a busy machine.
inline constexpr std::chrono::seconds kGenerousDelay{30};

}  // namespace farside::testing
