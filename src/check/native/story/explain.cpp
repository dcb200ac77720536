#include "check/native/story/explain.hpp"

#include <fmt/core.h>

#include "base/wrap.hpp"
#include "check/native/judge.hpp"
#include "check/native/replay.hpp"
#include "check/native/story/illustrate.hpp"

namespace farside::checker {
namespace {

constexpr std::size_t kCaptionWidth = 100;

/// False if the replay does not end in such a violation.
bool explain_again(const Task& task, Violation& violation) {
  Journal journal;
  const Replay replay(violation.replay);
  NativeProgram program(task.options, task.body, replay.setting());
  program.stage().journal = &journal;
  Graph graph;
  CheckReport again;
  try {
    const Ending ending = replay.run(program, graph);
    Judge(task, program, again).weigh(ending, graph);
  } catch (const Error&) {
    return false;
  } catch (const Recut&) {
    return false;
  }
  if (!again.violation || again.violation->kind != violation.kind) return false;
  explain(graph, program, journal, violation);
  return true;
}

}  // namespace

void explain(const Task& task, Violation& violation) {
  if (violation.replay.empty() || !violation.steps.empty()) return;
  if (explain_again(task, violation)) return;
  violation = {
      .kind = Violation::Kind::kNondeterminism,
      .message = fmt::format(
          "the program behaves differently on replay: an execution failed ({}), and went otherwise "
          "when run again with the same values; it must not depend on globals, statics or captures "
          "that it changes, nor on clocks, random seeds or addresses",
          violation.message)};
}

void explain(const model::Graph& graph, const NativeProgram& program, const Journal& journal,
             Violation& violation) {
  const Transcript transcript(graph, program, journal);
  const Plot plot = find_plot(transcript);
  std::vector<StoryStep> steps;
  // A deadlock in building is all in the message: the accesses are only the checker's own.
  if (!program.setting().building_waits) steps = abridge(narrate(transcript, plot), kMaxSteps - 1);
  std::string failure = transcript.shorten(violation.message);
  if (plot.failure) {
    failure =
        fmt::format("{} fails: {}", transcript.who(graph.operation(*plot.failure).thread), failure);
  }
  for (const StoryStep& step : steps) violation.steps.push_back(step.text);
  violation.steps.push_back(failure);
  violation.reordering = tell_reordering(transcript, plot);

  Caption caption{"Counterexample", base::wrap(failure, kCaptionWidth)};
  for (std::string& line : base::wrap(violation.reordering, kCaptionWidth)) {
    caption.lines.push_back(std::move(line));
  }
  violation.picture = illustrate(transcript, plot, steps, std::move(caption));
}

}  // namespace farside::checker
