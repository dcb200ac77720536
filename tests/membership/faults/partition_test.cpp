// The switch between the hosts drops frames, from a random moment on.

#include <thread>

#include "membership/faults/trial.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

class Partition : public OnFabric {
 protected:
  /// Returns the time just before the cut.
  static Clock::time_point let_work(const Trial& trial, Choices& choices) {
    trial.await_work(trial.cluster().all_but({}));
    std::this_thread::sleep_for(choices.delay(30ms));
    return Clock::now();
  }
};

// In every other run the cut heals, and what the victim had sent meanwhile arrives after all.
TEST_P(Partition, OfOneNodeLetsTheOthersGoOn) {
  Delays delays("isolation");
  for_each_seed(2, 4, [&](Choices& choices) {
    const Trial::Plan plan = Trial::plan(GetParam(), choices);
    const Rank victim = choices.below(plan.size);
    Trial trial(plan);
    const Clock::time_point cut = let_work(trial, choices);
    trial.cluster().hosts().isolate(victim);
    trial.await_work(trial.cluster().all_but({victim}));
    if ((choices.seed() + choices.seed() / Trial::workloads().size()) % 2 == 1) {
      trial.cluster().hosts().heal();
      std::this_thread::sleep_for(is_long_run() ? 2s : 300ms);
    }
    trial.finish();
    trial.expect_survival(victim, cut, delays);
    EXPECT_TRUE(trial.events(victim, "lost").empty()) << "it went on alone";
    EXPECT_EQ(trial.events(victim, "failed").size(), 1);
  });
}

TEST_P(Partition, OfOnePairLosesItsHigherRank) {
  Delays delays("cut of a pair");
  for_each_seed(1, 4, [&](Choices& choices) {
    const Trial::Plan plan = Trial::plan(GetParam(), choices);
    const Rank higher = 1 + choices.below(plan.size - 1);
    Trial trial(plan);
    const Clock::time_point cut = let_work(trial, choices);
    trial.cluster().hosts().cut(choices.below(higher), higher);
    trial.await_work(trial.cluster().all_but({higher}));
    trial.finish();
    trial.expect_survival(higher, cut, delays);
  });
}

TEST_P(Partition, ThatHealsInTimeLosesNobody) {
  for_each_seed(1, 4, [&](Choices& choices) {
    Trial::Plan plan = Trial::plan(GetParam(), choices);
    plan.environment = {"FARSIDE_FAILURE_TIMEOUT_MS="};  // the default
    Trial trial(plan);
    let_work(trial, choices);
    trial.cluster().hosts().isolate(choices.below(plan.size));
    std::this_thread::sleep_for(is_long_run() ? 10s : choices.delay(500ms));
    trial.cluster().hosts().heal();
    trial.finish();
    trial.expect_no_loss();
  });
}

FARSIDE_ON_FABRICS(Partition, Words{"ofi"});

}  // namespace
}  // namespace farside::testing
