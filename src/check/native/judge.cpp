#include "check/native/judge.hpp"

#include <fmt/core.h>

#include "check/native/replay.hpp"
#include "model/sequential.hpp"

namespace farside::checker {

Judge::Judge(const Task& task, const NativeProgram& program, CheckReport& report)
    : options_(task.options),
      inspector_(task.inspector),
      program_(program),
      report_(report),
      races_(program.stage()) {}

bool Judge::weigh(Ending ending, const Graph& graph) {
  switch (ending) {
    case Ending::kComplete:
      return weigh_complete(graph);
    case Ending::kDeadlock:
      return settle(program_.deadlock(graph), graph);
    case Ending::kFailed:
      return settle(program_.stop_of(graph.operations().back().thread), graph);
    default:
      return true;
  }
}

bool Judge::weigh_complete(const Graph& graph) {
  if (!settle(program_.unfinished_build(), graph)) return false;
  if (options_.robust && !model::is_sequential(graph)) {
    return settle(Stop{Violation::Kind::kNotRobust,
                       "not robust: no interleaving of the threads' steps, each taking effect at "
                       "once, explains this execution"},
                  graph);
  }
  if (const std::optional<std::string> objection = inspector_ ? inspector_(graph) : std::nullopt) {
    return settle(Stop{Violation::Kind::kExpectation, *objection}, graph);
  }
  if (report_.executions == options_.max_executions) {
    throw base::LimitReached(
        fmt::format("the limit of {} executions was reached", report_.executions));
  }
  ++report_.executions;
  races_.find(graph, report_.warnings);
  report_.outcomes.insert(program_.outcome());
  if (report_.outcomes.size() > kMaxOutcomes) {
    throw base::LimitReached(fmt::format("there are over {} outcomes; observe less", kMaxOutcomes));
  }
  return true;
}

/// True if there is nothing to settle.
bool Judge::settle(const std::optional<Stop>& stop, const Graph& graph) {
  if (!stop) return true;
  races_.find(graph, report_.warnings);
  if (stop->violation) {
    report_.verdict = Verdict::kViolation;
    report_.violation = {.kind = *stop->violation,
                         .message = stop->message,
                         .replay = encode_replay(graph, program_.setting())};
  } else {
    cut_short(report_, stop->message);
  }
  return false;
}

void Judge::diverged(const Diverged& divergence) {
  const Sites& sites = program_.stage().sites;
  const std::string before = sites.line(divergence.tag_before());
  const std::string now = sites.line(divergence.tag_now());
  report_.verdict = Verdict::kViolation;
  report_.violation = {
      .kind = Violation::Kind::kNondeterminism,
      .message = fmt::format(
          "the program behaves differently on replay: given the same values, {} {}; it must not "
          "depend on globals, statics or captures that it changes, nor on clocks, random seeds or "
          "addresses",
          program_.title_of(divergence.thread()),
          before == now ? "did something else at " + now
                        : fmt::format("went on at {} and not at {}", now, before))};
}

void cut_short(CheckReport& report, std::string reason) {
  if (report.verdict != Verdict::kVerified) return;
  report.verdict = Verdict::kIncomplete;
  report.cut_short = std::move(reason);
}

}  // namespace farside::checker
