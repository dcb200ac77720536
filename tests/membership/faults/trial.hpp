#pragma once

#include <map>
#include <optional>
#include <string>

#include "membership/faults/cluster.hpp"
#include "membership/faults/seeds.hpp"

namespace farside::testing {

/// A line that node/main.cpp prints.
struct Event {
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
    Words orders = {};  ///< For every node.
    std::map<Rank, std::string> own_order = {};
  };

  static const Words& workloads();

  /// Workloads take turns by the seed, on 3 or 4 nodes.
  static Plan plan(const std::string& fabric, Dice& dice);

  explicit Trial(const Plan& plan);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  /// Adds the nodes' output to a test that has failed.
  ~Trial();

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  [[nodiscard]] std::vector<Event> events(Rank rank, const std::string& kind) const;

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
