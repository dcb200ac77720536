#include "litmus/hardware/observe.hpp"

#include <algorithm>

#include "litmus/hardware/lockstep.hpp"
#include "litmus/hardware/nodes.hpp"
#include "litmus/hardware/placement.hpp"
#include "litmus/hardware/stage.hpp"
#include "litmus/hardware/stress.hpp"

namespace farside::litmus {
namespace {

using namespace std::chrono_literals;

// Within a batch, a thread waits for another only while it is ahead of a timetable. That bounds a
// run's time, however few the cores and whatever the script awaits.
constexpr std::chrono::nanoseconds kHeadStart = 10ms;
constexpr std::chrono::nanoseconds kTimePerStatement = 4us;
constexpr int kRoundTripsPerStatement = 2;

constexpr std::size_t kNoiseLines = 2;

/// What one node's threads share.
struct Harness {
  Node& node;
  const model::Script& script;  ///< With a leader.
  const RunOptions& options;
  Stage stage;
  Lockstep lockstep;
  Region<Word> noise;
};

/// One thread of the script, for all its iterations.
class Runner {
 public:
  Runner(const Harness& harness, model::ThreadId thread)
      : harness_(harness),
        thread_(thread),
        placement_(harness.options.seed, thread, harness.script.threads.size()),
        stress_(harness.node, harness.noise, harness.options.seed, thread),
        interpreter_(harness.node, harness.script.threads[thread], places_) {
    const auto per_statement =
        std::max(kTimePerStatement, kRoundTripsPerStatement * stress_.round_trip());
    for (const auto& other : harness.script.threads) {
      time_per_iteration_ += per_statement * (1 + std::ssize(other.statements));
    }
  }

  /// Starts and ends together with the other threads.
  void run_batch(std::size_t iterations) {
    results_.clear();
    placement_.move();
    harness_.lockstep.meet(thread_, ++step_);
    Deadline deadline = Deadline::clock::now() + kHeadStart;
    for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
      deadline += time_per_iteration_;
      results_.push_back(run_once(iteration, deadline) ? 1 : 0);
      std::ranges::copy(interpreter_.registers(), std::back_inserter(results_));
    }
    harness_.stage.report(thread_, results_);
    harness_.lockstep.meet(thread_, ++step_);
  }

 private:
  bool run_once(std::size_t iteration, Deadline deadline) {
    harness_.stage.find_places(iteration, places_);
    interpreter_.restart(deadline);
    stress_.prepare(places_);
    harness_.lockstep.align(thread_, ++step_, deadline);
    stress_.start();
    for (; !interpreter_.has_ended(); stress_.pause()) {
      if (!interpreter_.step()) return false;
    }
    return true;
  }

  const Harness& harness_;
  model::ThreadId thread_;
  Placement placement_;
  Stress stress_;
  Places places_;
  Interpreter interpreter_;
  std::chrono::nanoseconds time_per_iteration_{0};
  Word step_ = 0;
  std::vector<Word> results_;
};

/// The leader, which alone has `observations`, also sets up each batch and counts its states.
void run_batches(const Harness& harness, model::ThreadId thread, Observations* observations,
                 const base::Budget& budget) {
  Runner runner(harness, thread);
  for (std::uint64_t left = harness.options.iterations; left > 0;) {
    const std::size_t iterations = std::min(left, harness.stage.capacity());
    if (observations != nullptr) {
      budget.check();
      harness.stage.reset();
    }
    runner.run_batch(iterations);
    if (observations != nullptr) harness.stage.tally(iterations, *observations);
    left -= iterations;
  }
}

}  // namespace

std::optional<Observations> observe(const model::Script& script, const RunOptions& options,
                                    base::Budget& budget) {
  if (options.iterations == 0) throw UsageError("a run needs at least 1 iteration");

  // The leader is the first thread on node 0: an empty one, if the script has none there.
  model::Script cast = script;
  const auto leader = static_cast<model::ThreadId>(
      std::ranges::find(cast.threads, 0, &model::Script::Thread::node) - cast.threads.begin());
  if (leader == cast.threads.size()) cast.threads.emplace_back();

  std::optional<Observations> observations;
  const JobOptions job = {.fabric = options.fabric,
                          .max_threads = static_cast<int>(cast.threads.size()) + 1};
  run_job(nodes_needed(cast), job, [&](Node& node) {
    const Harness harness = {.node = node,
                             .script = cast,
                             .options = options,
                             .stage = Stage(node, script, options.iterations),
                             .lockstep = Lockstep(node, cast),
                             .noise = Region<Word>(node, "noise", kNoiseLines * kLineWords)};
    std::vector<std::function<void()>> bodies;
    for (model::ThreadId thread = 0; thread < cast.threads.size(); ++thread) {
      if (cast.threads[thread].node != node.rank()) continue;
      Observations* own = thread == leader ? &observations.emplace() : nullptr;
      bodies.emplace_back([&, thread, own] { run_batches(harness, thread, own, budget); });
    }
    run_threads(node, bodies);
  });
  return observations;
}

}  // namespace farside::litmus
