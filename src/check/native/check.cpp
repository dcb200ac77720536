#include "farside/check.hpp"

#include <fmt/core.h>

#include "check/native/explain.hpp"
#include "check/native/explore.hpp"
#include "check/native/judge.hpp"
#include "check/native/sample.hpp"
#include "check/native/series.hpp"
#include "check/native/steadiness.hpp"
#include "check/native/workers.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside {
namespace {

using Seconds = std::chrono::duration<double>;

/// How long a thread may run without calling the library.
constexpr Seconds kPatience(10);

void check_range(std::string_view what, std::int64_t value, std::int64_t most) {
  if (value >= 1 && value <= most) return;
  throw UsageError(fmt::format("{} {} is out of range; use one from 1 to {}", what, value, most));
}

void validate(const CheckOptions& options, const checker::Body& body) {
  if (!body) throw UsageError("this check has no body; pass a function");
  if (checker::Fiber::running() != nullptr) throw UsageError("a check cannot run inside a check");
  check_range("the number of nodes", options.nodes, limits::kMaxCheckedNodes);
  check_range("the number of jobs", options.jobs, limits::kMaxCheckJobs);
  check_range("max_threads", options.max_threads, limits::kMaxThreads);
  check_range("max_steps", options.max_steps, limits::kMaxCheckedSteps);
}

void search(const checker::Task& task, CheckReport& report) {
  if (report.verdict != Verdict::kVerified) return;
  if (task.options.samples > 0) return sample(task, report);
  if (task.options.jobs > 1) return explore_with_workers(task, report);
  checker::explore_all(task, report);
}

void run(const checker::Task& task, checker::Extras extras, CheckReport& report) {
  if (!task.options.replay.empty()) return replay(task, report);
  std::optional<checker::Steadiness> steadiness;
  if (extras.trial_runs) {
    steadiness.emplace(task, report);
    if (report.verdict == Verdict::kVerified && task.options.nodes > 1) try_building(task, report);
  }
  search(task, report);
  if (steadiness) steadiness->confirm();
  if (report.executions == 0) checker::cut_short(report, "no execution ran to its end");
}

}  // namespace

CheckReport check(const CheckOptions& options, const std::function<void(Node&)>& body) {
  return checker::check_inspecting(options, body, {});
}

CheckReport checker::check_inspecting(const CheckOptions& options, const Body& body,
                                      const Inspector& inspector, Extras extras) {
  validate(options, body);
  base::Budget budget({options.timeout, options.max_memory});
  const Seconds patience = std::min(kPatience, options.timeout.value_or(kPatience));
  checker::Series series;
  checker::Traps traps(Series::current()->is_debugged ? std::nullopt : std::optional(patience));
  checker::Task task{options, body, inspector, {}, budget, traps};
  for (;;) {
    CheckReport report;
    try {
      run(task, extras, report);
    } catch (checker::Recut& recut) {
      if (!options.replay.empty()) throw UsageError("this replay does not fit the program");
      task.setting.cuts = std::move(recut.cuts);
      continue;
    } catch (const base::LimitReached& limit) {
      checker::cut_short(report, limit.what());
    }
    if (report.violation && extras.story) explain(task, *report.violation);
    return report;
  }
}

}  // namespace farside
