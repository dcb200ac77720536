#include "check/native/sample.hpp"

#include <fmt/core.h>

#include "check/native/judge.hpp"
#include "check/native/pulse.hpp"
#include "explore/sampler.hpp"

namespace farside::checker {

void sample(const Task& task, CheckReport& report) {
  const CheckOptions& options = task.options;
  NativeProgram program(options, task.body, task.setting);
  Judge judge(task, program, report);
  Sampler sampler(program, options.seed);
  Pulse pulse(kProgressPeriod);
  try {
    for (std::uint64_t taken = 0; taken < options.samples; ++taken) {
      if (!judge.weigh(sampler.next(), sampler.graph())) return;
      task.budget.check();
      if (!options.on_progress || !pulse.is_due()) continue;
      options.on_progress({report.executions, options.samples});
    }
  } catch (const Diverged& divergence) {
    return judge.diverged(divergence);
  }
  cut_short(report, fmt::format("only {} random samples were tried, with seed {}", options.samples,
                                options.seed));
}

}  // namespace farside::checker
