#include "check/judge.hpp"

#include <fmt/core.h>

#include "base/budget.hpp"
#include "check/replay.hpp"
#include "model/sequential.hpp"
#include "report/explain.hpp"

namespace farside::checker {

using explore::Ending;
using model::Graph;

bool Judge::weigh(Ending ending, const Graph& graph) {
  if (ending == Ending::kDeadEnd || !execution_.is_timely()) return true;
  if (execution_.has_late_build()) catalog_.facts.insert({Fact::kLateBuild});
  if (ending == Ending::kFailed) return settle(execution_.failure(), graph);
  if (ending == Ending::kComplete) return weigh_complete(graph);
  return !execution_.check_cuts() || ending == Ending::kBlocked || weigh_deadlock(graph);
}

bool Judge::weigh_deadlock(const Graph& graph) {
  const auto [waiting, stop] = execution_.deadlock();
  if (waiting == Execution::Waiting::kNotForGood) return true;
  if (waiting == Execution::Waiting::kNobody) return weigh_complete(graph);
  if (waiting == Execution::Waiting::kToBuild || !catalog_.handles_signals)
    return settle(stop, graph);
  const std::string& waits = stop.message;
  catalog_.leave_unexplored(
      [&] { return waits + ", unless a signal ends the wait; the checker sends none"; });
  return true;
}

/// Without a late build, their order is all that matters. With one, a second search lets them wait.
std::optional<Stop> Judge::fault_of_builds() {
  const Builds& builds = execution_.builds();
  std::optional<std::string> message = builds.unfinished(catalog_.sites);
  if (!message && !execution_.has_late_build() &&
      !std::exchange(has_seen_order_, builds.are_fixed())) {
    message = builds.out_of_order(catalog_.sites);
  }
  if (!message) return std::nullopt;
  return Stop{Violation::Kind::kDeadlock, "deadlock: " + *message};
}

bool Judge::weigh_complete(const Graph& graph) {
  if (const std::optional<Stop> fault = fault_of_builds()) return settle(*fault, graph);
  if (seeks_only_builds_) return true;
  if (catalog_.options.robust && !model::is_sequential(graph)) {
    return settle({Violation::Kind::kNotRobust,
                   "not robust: no interleaving of the threads' steps, each taking effect at once, "
                   "explains this execution"},
                  graph);
  }
  if (const Inspector& inspector = catalog_.extras.inspector) {
    const std::optional<std::string> objection = inspector(execution_.inspection());
    if (objection) return settle({Violation::Kind::kExpectation, *objection}, graph);
  }
  if (report_.executions == catalog_.options.max_executions) {
    throw base::LimitReached(
        fmt::format("the limit of {} executions was reached", report_.executions));
  }
  ++report_.executions;
  warnings_.find(graph, report_.warnings);
  report_.outcomes.insert(execution_.outcome());
  if (report_.outcomes.size() > kMaxOutcomes) {
    throw base::LimitReached(fmt::format("there are over {} outcomes; observe less", kMaxOutcomes));
  }
  return true;
}

bool Judge::settle(const Stop& stop, const Graph& graph) {
  warnings_.find(graph, report_.warnings);
  if (!stop.violation) return cut_short(report_, stop.message), false;

  report_.verdict = Verdict::kViolation;
  report_.violation = {.kind = *stop.violation,
                       .message = stop.message,
                       .replay = encode_replay(graph, catalog_.facts),
                       .exit_status = stop.exit_status};
  if (catalog_.extras.explains) report::explain(graph, execution_.trace(), *report_.violation);
  if (catalog_.subject.on_violation) catalog_.subject.on_violation(execution_.dump());
  return false;
}

void cut_short(CheckReport& report, std::string reason) {
  if (report.verdict != Verdict::kVerified) return;
  report.verdict = Verdict::kIncomplete;
  report.cut_short = std::move(reason);
}

}  // namespace farside::checker
