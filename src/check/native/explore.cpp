#include "check/native/explore.hpp"

#include "check/native/explain.hpp"
#include "check/native/judge.hpp"
#include "check/native/pulse.hpp"
#include "check/native/replay.hpp"

namespace farside::checker {
namespace {

class ProgressTeller final : public Watcher {
 public:
  ProgressTeller(const CheckOptions& options, const CheckReport& report)
      : options_(options), report_(report) {}

  void look(const Search& search) override {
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

void explore_all(const Task& task, CheckReport& report) {
  ProgressTeller teller(task.options, report);
  explore_all(task, report, teller);
}

void explore_all(const Task& task, CheckReport& report, Watcher& watcher) {
  NativeProgram program(task.options, task.body, task.setting);
  Judge judge(task, program, report);
  Search search(program);
  Pulse pulse(kLookPeriod);
  const auto look_if_due = [&] {
    if (!pulse.is_due()) return;
    task.budget.check();
    watcher.look(search);
  };
  search.set_pulse(look_if_due);
  try {
    while (const std::optional<Ending> ending = search.next()) {
      if (ending == Ending::kComplete) watcher.before_counting();
      if (!judge.weigh(*ending, search.graph())) return;
      if (ending == Ending::kComplete) watcher.after_counting(search);
      look_if_due();
    }
  } catch (const Diverged& divergence) {
    judge.diverged(divergence);
  }
}

void try_building(const Task& task, CheckReport& report) {
  constexpr int kMostDeadEnds = 10'000;
  NativeProgram program(task.options, task.body, {task.setting.cuts, true});
  Judge judge(task, program, report);
  Search search(program);
  Pulse pulse(kLookPeriod);
  const auto look_if_due = [&] {
    if (pulse.is_due()) task.budget.check();
  };
  search.set_pulse(look_if_due);
  try {
    std::optional<Ending> ending = search.next();
    for (int tried = 0; ending == Ending::kBlocked && tried < kMostDeadEnds; ++tried) {
      ending = search.next();
      look_if_due();
    }
    if (ending == Ending::kDeadlock && program.is_building()) judge.weigh(*ending, search.graph());
  } catch (const Diverged& divergence) {
    judge.diverged(divergence);
  }
}

void replay(const Task& task, CheckReport& report) {
  Journal journal;
  const Replay replay(task.options.replay);
  NativeProgram program(task.options, task.body, replay.setting());
  program.stage().journal = &journal;
  program.stage().break_at_stop = is_debugged();
  Graph graph;
  const Ending ending = replay.run(program, graph);
  Judge(task, program, report).weigh(ending, graph);
  if (report.violation) explain(graph, program, journal, *report.violation);
  cut_short(report, "only the replayed execution was run");
}

}  // namespace farside::checker
