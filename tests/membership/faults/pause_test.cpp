// A node that is stopped or busy stays a member, unless it is evicted.

#include <csignal>
#include <thread>

#include "membership/faults/trial.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

class Pause : public OnFabric {};

// Both at once, as each takes a while. The others have blocks in flight to the stopped node.
TEST_P(Pause, OfABusyOrAStoppedNodeIsNoDeath) {
  const std::chrono::milliseconds pause = is_long_run() ? 60s : 2s;
  Trial::Plan plan = {GetParam(), "bulk"};
  if (!is_long_run() && GetParam() != "verbs")
    plan.environment = {"FARSIDE_FAILURE_TIMEOUT_MS=500", "FARSIDE_OFI_TIMEOUT_MS=1500"};
  Trial stopped(plan);
  stopped.await_work({0, 1, 2});
  stopped.cluster().stop(1);

  plan.own_argument[0] = "busy=" + std::to_string(pause.count());
  Trial busy(plan);
  busy.await_work({0, 1, 2});
  std::this_thread::sleep_for(pause);
  busy.finish();
  busy.expect_no_loss();
  EXPECT_EQ(busy.events(0, "returns").size(), 1);

  stopped.cluster().signal(1, SIGCONT);
  stopped.finish();
  stopped.expect_no_loss();
}

TEST_P(Pause, ThatEndsAfterAnEvictionChangesNothing) {
  Delays delays("eviction");
  for_each_seed(2, 2, [&](Choices& choices) {
    Trial::Plan plan = Trial::plan(GetParam(), choices);
    plan.workload = "flood";
    const Rank victim = choices.below(plan.size);
    const Rank evictor = (victim + 1 + choices.below(plan.size - 1)) % plan.size;
    plan.own_argument[evictor] = "evict=" + std::to_string(victim);
    Trial trial(plan);
    trial.await_work(trial.cluster().all_but({}));
    std::this_thread::sleep_for(choices.delay(30ms));

    trial.cluster().stop(victim);
    const Clock::time_point eviction = Clock::now();
    trial.cluster().signal(evictor, SIGUSR2);
    trial.await_work(trial.cluster().all_but({victim}));
    trial.cluster().signal(victim, SIGCONT);
    EXPECT_TRUE(comes_true([&] { return trial.cluster().has_ended(victim); }));

    trial.finish();
    trial.expect_survival(victim, eviction, delays);
    // On shm, a node that does not give up its mappings is killed.
    EXPECT_EQ(trial.events(victim, "failed").size(), GetParam() == "shm" ? 0 : 1);
  });
}

FARSIDE_ON_FABRICS(Pause, Cluster::fabrics());

}  // namespace
}  // namespace farside::testing
