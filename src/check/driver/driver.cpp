#include "check/driver/driver.hpp"

#include <fmt/core.h>

#include "check/execution/evaluator.hpp"
#include "check/execution/replay.hpp"
#include "check/report_codec.hpp"
#include "explore/sampler.hpp"
#include "farside/limits.hpp"

namespace farside::checker {

using explore::Ending;

namespace {

constexpr std::chrono::duration<double> kSamplingTime(1);
constexpr std::chrono::duration<double> kSamplingDelay(10);

void check_range(std::string_view what, std::int64_t value, std::int64_t most) {
  if (value >= 1 && value <= most) return;
  throw UsageError(fmt::format("{} {} is out of range; use one from 1 to {}", what, value, most));
}

}  // namespace

CheckProgress progress_of(std::uint64_t executions, double remaining) {
  constexpr double kMost = 1e18;
  return {executions, executions + static_cast<std::uint64_t>(std::min(remaining, kMost))};
}

void validate(const CheckOptions& options) {
  check_range("the number of nodes", options.nodes, limits::kMaxCheckedNodes);
  check_range("the number of jobs", options.jobs, limits::kMaxCheckJobs);
  check_range("max_threads", options.max_threads, limits::kMaxThreads);
  check_range("max_steps", options.max_steps, limits::kMaxCheckedSteps);
}

CheckResult check_program(const CheckedProgram& program, const CheckOptions& options,
                          const InternalOptions& internal) {
  Driver driver(program, options, internal);
  CheckReport report = driver.run();
  const bool is_jobless =
      report.verdict != Verdict::kIncomplete && !driver.discoveries().contains({Discovery::kJob});
  return {std::move(report), is_jobless};
}

std::string sample_output(const CheckedProgram& program, CheckOptions options) {
  options.samples = 1;
  options.replay.clear();
  const InternalOptions none;
  Driver driver(program, options, none);
  driver.run();
  return driver.output();
}

Driver::Driver(const CheckedProgram& program, const CheckOptions& options,
               const InternalOptions& internal)
    : program_(program),
      options_(options),
      internal_(internal),
      budget_({options.timeout, options.max_memory}) {}

CheckReport Driver::run() {
  CheckReport report = run_to_end();
  const bool is_exhaustive = options_.replay.empty() && options_.samples == 0;
  if (is_exhaustive && !report.violation && discoveries_.contains({Discovery::kLateBuild}) &&
      !internal_.inspector) {
    discoveries_.insert({Discovery::kBuildingWaits});
    CheckReport waiting = run_to_end();
    if (waiting.verdict == Verdict::kIncomplete) cut_short(report, waiting.cut_short);
    if (waiting.violation)
      report.verdict = Verdict::kViolation, report.violation = std::move(waiting.violation);
  }
  if (report.verdict == Verdict::kIncomplete && report.executions == 0) try_samples();
  if (sampled_ && !report.violation) {
    report.verdict = Verdict::kViolation;
    report.violation = sampled_;
    report.cut_short.clear();
  }
  if (report.executions == 0) cut_short(report, "no execution ran to its end");
  return report;
}

CheckReport Driver::run_to_end() {
  const base::Budget::Scope scope(budget_);
  for (;;) {
    CheckReport report;
    try {
      if (!options_.replay.empty()) {
        replay(report);
      } else if (options_.samples > 0) {
        sample(report);
      } else {
        options_.jobs > 1 ? search_with_workers(report) : search_alone(report);
      }
    } catch (const Restart& restart) {
      if (!options_.replay.empty()) refuse_replay();
      if (restart.discards_segments) execution_.reset();
      continue;
    } catch (const base::LimitReached& limit) {
      cut_short(report, limit.what());
      execution_.reset();
    }
    if (context_ && !context_->unexplored.empty()) cut_short(report, context_->unexplored);
    return report;
  }
}

Execution& Driver::execution() {
  on_poll_ = nullptr;
  budget_.check();
  if (!execution_) {
    context_ =
        std::make_unique<Context>(program_, options_, internal_, discoveries_, [this] { poll(); });
    execution_ = std::make_unique<Execution>(*context_);
  }
  return *execution_;
}

/// A depth-first search can take long to reach a shallow bug, which a few random executions find.
void Driver::try_samples() {
  constexpr std::uint64_t kSamples = 300;
  if (std::exchange(has_sampled_, true)) return;
  CheckOptions options = options_;
  options.samples = kSamples;
  options.timeout = std::min(kSamplingTime, options_.timeout.value_or(4 * kSamplingTime) / 4);
  sampled_ = Driver(program_, options, internal_).run().violation;
}

void Driver::poll() {
  budget_.check();
  const auto delay = std::min(kSamplingDelay, options_.timeout.value_or(2 * kSamplingDelay) / 2);
  if (!has_sampled_ && std::chrono::steady_clock::now() - start_ > delay) try_samples();
  if (sampled_) throw base::LimitReached("a sample has a violation");
  if (on_poll_) on_poll_();
}

void Driver::search_alone(CheckReport& report) {
  IntervalTimer timer(kProgressPeriod);
  const auto report_progress = [&](const explore::Search& search) {
    if (options_.on_progress && timer.is_due())
      options_.on_progress(progress_of(report.executions, search.remaining()));
  };
  search(report, {report_progress});
}

void Driver::search(CheckReport& report, const SearchHooks& hooks) {
  explore::Search search(execution());
  Evaluator evaluator(*context_, *execution_, report);
  on_poll_ = [&] { hooks.on_poll(search); };
  IntervalTimer timer(kPollPeriod);
  const auto poll_if_due = [&] {
    if (timer.is_due()) poll();
  };
  search.set_progress_callback(poll_if_due);

  while (const std::optional<Ending> ending = search.next()) {
    if (ending == Ending::kComplete) hooks.before_counting();
    if (!evaluator.evaluate(*ending, search.graph())) return;
    if (ending == Ending::kComplete) hooks.after_counting(search);
    poll_if_due();
  }
}

void Driver::sample(CheckReport& report) {
  explore::Sampler sampler(execution(), options_.seed);
  Evaluator evaluator(*context_, *execution_, report);
  IntervalTimer timer(kProgressPeriod);
  on_poll_ = [&] {
    if (options_.on_progress && timer.is_due())
      options_.on_progress({report.executions, options_.samples});
  };
  for (std::uint64_t taken = 0; taken < options_.samples; ++taken, poll()) {
    if (!evaluator.evaluate(sampler.next(), sampler.graph())) return;
  }
  cut_short(report, fmt::format("only {} random samples were tried, with seed {}", options_.samples,
                                options_.seed));
}

void Driver::replay(CheckReport& report) {
  const Replay replay(options_.replay);
  discoveries_ = replay.discoveries();
  model::Graph graph;
  const Ending ending = replay.run(execution(), graph);
  const std::string output = execution_->output();
  std::fwrite(output.data(), 1, output.size(), stderr);
  Evaluator(*context_, *execution_, report).evaluate(ending, graph);
  cut_short(report, "only the replayed execution was run");
}

}  // namespace farside::checker
