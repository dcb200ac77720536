#include "check/native/explore.hpp"

#include "check/native/judge.hpp"
#include "check/native/replay.hpp"

namespace farside::checker {

void explore(const Task& task, CheckReport& report) {
  NativeProgram program(task.options, task.body, task.setting);
  Judge judge(task.options, program, report);
  Search search(program);
  try {
    while (const std::optional<Ending> ending = search.next()) {
      if (!judge.weigh(*ending, search.graph())) return;
      task.budget.spend();
    }
  } catch (const Diverged& divergence) {
    judge.diverged(divergence);
  }
}

void try_building(const Task& task, CheckReport& report) {
  constexpr int kMostDeadEnds = 10'000;
  NativeProgram program(task.options, task.body, {task.setting.cuts, true});
  Judge judge(task.options, program, report);
  Search search(program);
  try {
    std::optional<Ending> ending = search.next();
    for (int tried = 0; ending == Ending::kBlocked && tried < kMostDeadEnds; ++tried) {
      ending = search.next();
      task.budget.spend();
    }
    if (ending == Ending::kDeadlock && program.is_building()) judge.weigh(*ending, search.graph());
  } catch (const Diverged& divergence) {
    judge.diverged(divergence);
  }
}

void replay(const Task& task, CheckReport& report) {
  const Replay replay(task.options.replay);
  NativeProgram program(task.options, task.body, replay.setting());
  program.stage().break_at_stop = is_debugged();
  Graph graph;
  const Ending ending = replay.run(program, graph);
  Judge(task.options, program, report).weigh(ending, graph);
  cut_short(report, "only the replayed execution was run");
}

}  // namespace farside::checker
