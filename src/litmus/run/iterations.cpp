#include "litmus/run/run.hpp"

#include <algorithm>

#include "litmus/run/batch_memory.hpp"
#include "litmus/run/job.hpp"
#include "litmus/run/timing.hpp"

namespace farside::litmus {
namespace {

using namespace std::chrono_literals;

// Within a batch, a thread waits for another only until a deadline, which these constants advance
// with each iteration. That bounds a run's time, however few the cores and whatever the script
// awaits.
constexpr std::chrono::nanoseconds kSlackPerBatch = 10ms;
constexpr std::chrono::nanoseconds kTimePerStatement = 4us;
constexpr int kRoundTripsPerStatement = 2;

constexpr std::size_t kNoiseLines = 2;

/// What one node's threads share.
struct Harness {
  Node& node;
  const model::Script& script;  ///< Has a thread on node 0.
  const RunOptions& options;
  BatchMemory memory;
  StepBarrier barrier;
  Region<Word> noise;
};

/// Runs one thread of the script, for all its iterations.
class Runner {
 public:
  Runner(const Harness& harness, model::ThreadId thread)
      : harness_(harness),
        thread_(thread),
        pinning_(harness.options.seed, thread, harness.script.threads.size()),
        stress_(harness.node, harness.noise, harness.options.seed, thread),
        interpreter_(harness.node, harness.script.threads[thread], addresses_) {
    const auto per_statement =
        std::max(kTimePerStatement, kRoundTripsPerStatement * stress_.round_trip());
    for (const auto& other : harness.script.threads) {
      time_per_iteration_ += per_statement * (1 + std::ssize(other.statements));
    }
  }

  /// Starts and ends together with the other threads.
  void run_batch(std::size_t iterations) {
    results_.clear();
    pinning_.move();
    harness_.barrier.wait_and_flush(thread_, ++step_);
    Deadline deadline = Deadline::clock::now() + kSlackPerBatch;
    for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
      deadline += time_per_iteration_;
      results_.push_back(run_once(iteration, deadline) ? 1 : 0);
      std::ranges::copy(interpreter_.registers(), std::back_inserter(results_));
    }
    harness_.memory.report(thread_, results_);
    harness_.barrier.wait_and_flush(thread_, ++step_);
  }

 private:
  bool run_once(std::size_t iteration, Deadline deadline) {
    harness_.memory.find_addresses(iteration, addresses_);
    interpreter_.restart(deadline);
    stress_.prepare(addresses_);
    harness_.barrier.align(thread_, ++step_, deadline);
    stress_.start();
    for (; !interpreter_.has_ended(); stress_.pause()) {
      if (!interpreter_.step()) return false;
    }
    return true;
  }

  const Harness& harness_;
  model::ThreadId thread_;
  CorePinning pinning_;
  Stress stress_;
  Addresses addresses_;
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
    const std::size_t iterations = std::min(left, harness.memory.capacity());
    if (observations != nullptr) {
      budget.check();
      harness.memory.reset();
    }
    runner.run_batch(iterations);
    if (observations != nullptr) harness.memory.count_states(iterations, *observations);
    left -= iterations;
  }
}

}  // namespace

std::optional<Observations> observe(const model::Script& script, const RunOptions& options,
                                    base::Budget& budget) {
  if (options.iterations == 0) throw UsageError("a run needs at least 1 iteration");

  // The leader is the first thread on node 0: an empty one, if the script has none there.
  model::Script with_leader = script;
  const auto leader = static_cast<model::ThreadId>(
      std::ranges::find(with_leader.threads, 0, &model::Script::Thread::node) -
      with_leader.threads.begin());
  if (leader == with_leader.threads.size()) with_leader.threads.emplace_back();

  std::optional<Observations> observations;
  const JobOptions job = {.fabric = options.fabric,
                          .max_threads = static_cast<int>(with_leader.threads.size()) + 1};
  run_job(with_leader.last_node() + 1, job, [&](Node& node) {
    const Harness harness = {.node = node,
                             .script = with_leader,
                             .options = options,
                             .memory = BatchMemory(node, script, options.iterations),
                             .barrier = StepBarrier(node, with_leader),
                             .noise = Region<Word>(node, "noise", kNoiseLines * kLineWords)};
    std::vector<std::function<void()>> bodies;
    for (model::ThreadId thread = 0; thread < with_leader.threads.size(); ++thread) {
      if (with_leader.threads[thread].node != node.rank()) continue;
      Observations* own = thread == leader ? &observations.emplace() : nullptr;
      bodies.emplace_back([&, thread, own] { run_batches(harness, thread, own, budget); });
    }
    run_threads(node, bodies);
  });
  return observations;
}

}  // namespace farside::litmus
