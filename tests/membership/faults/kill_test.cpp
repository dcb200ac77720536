// A random node gets SIGKILL at a random moment.

#include <gmock/gmock.h>

#include "membership/faults/trial.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

class Kill : public OnFabric {
 protected:
  static std::string argument(const std::string& phase, std::chrono::microseconds delay) {
    return "die_" + phase + "=" + std::to_string(delay.count());
  }

  /// How long joining and leaving take, roughly, so that kills fall all over them.
  static std::chrono::microseconds span_of_joining() { return GetParam() == "shm" ? 10ms : 500ms; }
  static std::chrono::microseconds span_of_leaving() { return GetParam() == "shm" ? 2ms : 20ms; }

  /// Nodes that give up pass the blame on, so each error leads back to the victim. A node that
  /// arrives after rank 0 has given up can only name rank 0, whose own error names the victim.
  static void expect_blame(const Trial& trial, Rank victim, Delays& delays) {
    const std::string names_it = "ranks? ([0-9, ]|and)*" + std::to_string(victim) + "[^0-9]";
    for (const Rank rank : trial.cluster().all_but({victim})) {
      const std::vector<NodeEvent> errors = trial.events(rank, "failed");
      ASSERT_EQ(errors.size() + trial.events(rank, "finished").size(), 1) << "rank " << rank;
      if (errors.empty()) continue;
      const bool came_late = errors[0].details.starts_with("rank 0 did not join") &&
                             !trial.events(0, "failed").empty();
      if (came_late) continue;
      EXPECT_THAT(errors[0].details + '.', ::testing::ContainsRegex(names_it));
      delays.add(errors[0].when - trial.events(victim, "dies").at(0).when);
    }
  }
};

TEST_P(Kill, AtWorkLetsTheOthersGoOn) {
  Delays delays("kill at work");
  const int usual = GetParam() == "shm" ? static_cast<int>(Trial::workloads().size()) : 5;
  for_each_seed(usual, 2, [&](Choices& choices) {
    Trial::Plan plan = Trial::plan(GetParam(), choices);
    const Rank victim = choices.below(plan.size);
    plan.own_argument[victim] = argument("working", choices.delay(30ms));
    Trial trial(plan);
    trial.await_work(trial.cluster().all_but({victim}));
    trial.finish();
    trial.expect_survival(victim, trial.events(victim, "dies").at(0).when, delays);
  });
}

// A node that dies before anyone has heard of it looks like one that is slow to start, so the
// others wait for it until their time to join is over.
TEST_P(Kill, AtStartUpFailsTheOthers) {
  Delays delays("kill at start-up");
  for_each_seed(3, GetParam() == "verbs" ? 1 : 3, [&](Choices& choices) {
    Trial::Plan plan = Trial::plan(GetParam(), choices);
    const Rank victim = choices.below(plan.size);
    plan.arguments = {"give_up=1",
                      GetParam() == "verbs" ? "join_timeout=10000" : "join_timeout=2000"};
    plan.own_argument[victim] = argument("joining", choices.delay(span_of_joining()));
    Trial trial(plan);
    comes_true([&] { return trial.cluster().has_ended(victim); });
    trial.finish();
    expect_blame(trial, victim, delays);
  });
}

TEST_P(Kill, AtShutdownHoldsNobodyUp) {
  Delays delays("kill at shutdown");
  for_each_seed(2, 2, [&](Choices& choices) {
    Trial::Plan plan = Trial::plan(GetParam(), choices);
    const Rank victim = choices.below(plan.size);
    plan.arguments = {"give_up=1"};
    plan.own_argument[victim] = argument("leaving", choices.delay(span_of_leaving()));
    Trial trial(plan);
    trial.await_work(trial.cluster().all_but({}));
    trial.finish();
    expect_blame(trial, victim, delays);
  });
}

FARSIDE_ON_FABRICS(Kill, Cluster::fabrics());

}  // namespace
}  // namespace farside::testing
