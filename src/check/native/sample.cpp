#include "check/native/sample.hpp"

#include <fmt/core.h>

#include "check/native/judge.hpp"
#include "check/sampler.hpp"

namespace farside::checker {

void sample(const Task& task, CheckReport& report) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kProgressPeriod(200);
  const CheckOptions& options = task.options;
  NativeProgram program(options, task.body, task.setting);
  Judge judge(options, program, report);
  Sampler sampler(program, options.seed);
  Clock::time_point due = Clock::now() + kProgressPeriod;
  try {
    for (std::uint64_t taken = 0; taken < options.samples; ++taken) {
      if (!judge.weigh(sampler.next(), sampler.graph())) return;
      task.budget.check();
      if (!options.on_progress || Clock::now() < due) continue;
      options.on_progress({report.executions, options.samples});
      due = Clock::now() + kProgressPeriod;
    }
  } catch (const Diverged& divergence) {
    return judge.diverged(divergence);
  }
  cut_short(report, fmt::format("only {} random samples were tried, with seed {}", options.samples,
                                options.seed));
}

}  // namespace farside::checker
