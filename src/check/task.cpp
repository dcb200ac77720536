#include "check/task.hpp"

#include <fmt/core.h>

#include "check/judge.hpp"
#include "check/pulse.hpp"
#include "check/replay.hpp"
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

class ProgressTeller final : public Watcher {
 public:
  ProgressTeller(const CheckOptions& options, const CheckReport& report)
      : options_(options), report_(report) {}

  void look(const explore::Search& search) override {
    if (!options_.on_progress || !pulse_.is_due()) return;
    options_.on_progress(progress_of(report_.executions, search.remaining()));
  }

 private:
  const CheckOptions& options_;
  const CheckReport& report_;
  Pulse pulse_{kProgressPeriod};
};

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

Checked check_subject(const Subject& subject, const CheckOptions& options, const Extras& extras) {
  Task task(subject, options, extras);
  CheckReport report = task.run();
  const bool is_jobless =
      report.verdict != Verdict::kIncomplete && !task.facts().contains({Fact::kJob});
  return {std::move(report), is_jobless};
}

std::string sample_output(const Subject& subject, CheckOptions options) {
  options.samples = 1;
  options.replay.clear();
  const Extras none;
  Task task(subject, options, none);
  task.run();
  return task.output();
}

Task::Task(const Subject& subject, const CheckOptions& options, const Extras& extras)
    : subject_(subject),
      options_(options),
      extras_(extras),
      budget_({options.timeout, options.max_memory}) {}

CheckReport Task::run() {
  CheckReport report = run_to_end();
  const bool is_exhaustive = options_.replay.empty() && options_.samples == 0;
  if (is_exhaustive && !report.violation && facts_.contains({Fact::kLateBuild}) &&
      !extras_.inspector) {
    facts_.insert({Fact::kBuildingWaits});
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

CheckReport Task::run_to_end() {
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
      if (restart.voids_histories) execution_.reset();
      continue;
    } catch (const base::LimitReached& limit) {
      cut_short(report, limit.what());
      execution_.reset();
    }
    if (catalog_ && !catalog_->unexplored.empty()) cut_short(report, catalog_->unexplored);
    return report;
  }
}

Execution& Task::execution() {
  on_look_ = nullptr;
  budget_.check();
  if (!execution_) {
    catalog_ = std::make_unique<Catalog>(subject_, options_, extras_, facts_, [this] { look(); });
    execution_ = std::make_unique<Execution>(*catalog_);
  }
  return *execution_;
}

/// A depth-first search can spend long far from a shallow bug, which a few random executions find.
void Task::try_samples() {
  constexpr std::uint64_t kSamples = 300;
  if (std::exchange(has_sampled_, true)) return;
  CheckOptions options = options_;
  options.samples = kSamples;
  options.timeout = std::min(kSamplingTime, options_.timeout.value_or(4 * kSamplingTime) / 4);
  sampled_ = Task(subject_, options, extras_).run().violation;
}

void Task::look() {
  budget_.check();
  const auto delay = std::min(kSamplingDelay, options_.timeout.value_or(2 * kSamplingDelay) / 2);
  if (!has_sampled_ && std::chrono::steady_clock::now() - start_ > delay) try_samples();
  if (sampled_) throw base::LimitReached("a sample is at fault");
  if (on_look_) on_look_();
}

void Task::search_alone(CheckReport& report) {
  ProgressTeller teller(options_, report);
  search(report, teller);
}

void Task::search(CheckReport& report, Watcher& watcher) {
  explore::Search search(execution());
  Judge judge(*catalog_, *execution_, report);
  on_look_ = [&] { watcher.look(search); };
  Pulse pulse(kLookPeriod);
  const auto look_if_due = [&] {
    if (pulse.is_due()) look();
  };
  search.set_pulse(look_if_due);

  while (const std::optional<Ending> ending = search.next()) {
    if (ending == Ending::kComplete) watcher.before_counting();
    if (!judge.weigh(*ending, search.graph())) return;
    if (ending == Ending::kComplete) watcher.after_counting(search);
    look_if_due();
  }
}

void Task::sample(CheckReport& report) {
  explore::Sampler sampler(execution(), options_.seed);
  Judge judge(*catalog_, *execution_, report);
  Pulse pulse(kProgressPeriod);
  on_look_ = [&] {
    if (options_.on_progress && pulse.is_due())
      options_.on_progress({report.executions, options_.samples});
  };
  for (std::uint64_t taken = 0; taken < options_.samples; ++taken, look()) {
    if (!judge.weigh(sampler.next(), sampler.graph())) return;
  }
  cut_short(report, fmt::format("only {} random samples were tried, with seed {}", options_.samples,
                                options_.seed));
}

void Task::replay(CheckReport& report) {
  const Replay replay(options_.replay);
  facts_ = replay.facts();
  model::Graph graph;
  const Ending ending = replay.run(execution(), graph);
  const std::string output = execution_->output();
  std::fwrite(output.data(), 1, output.size(), stderr);
  Judge(*catalog_, *execution_, report).weigh(ending, graph);
  cut_short(report, "only the replayed execution was run");
}

}  // namespace farside::checker
