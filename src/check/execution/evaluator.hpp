#pragma once

#include <set>
#include <tuple>

#include "check/execution/execution.hpp"
#include "explore/search.hpp"

namespace farside::checker {

/// Finds the races that `Warning` names. It looks for their harmful outcome, such as a write that
/// lands inside a remote atomic, so it gives no false alarm. If two accesses can race, some
/// execution has that outcome.
class WarningFinder {
 public:
  explicit WarningFinder(const Context& context) : context_(context) {}

  void find(const model::Graph& graph, std::set<Warning>& warnings);

 private:
  void check_read(model::EventId id);
  void check_atomic(model::EventId id);
  void warn(Warning::Kind kind, model::EventId first, model::EventId second);

  const Context& context_;
  std::set<std::tuple<Warning::Kind, std::uint32_t, std::uint32_t>> seen_;
  const model::Graph* graph_ = nullptr;
  std::set<Warning>* warnings_ = nullptr;
};

/// Evaluates each execution that a search, a sampler or a replay ends, and adds it to a report.
class Evaluator {
 public:
  /// Borrows all three.
  Evaluator(Context& context, Execution& execution, CheckReport& report)
      : context_(context), execution_(execution), report_(report), warnings_(context) {}

  /// Returns false once the verdict is decided. Throws LimitReached or Restart.
  bool evaluate(explore::Ending ending, const model::Graph& graph);

 private:
  bool evaluate_deadlock(const model::Graph& graph);
  bool evaluate_complete(const model::Graph& graph);
  std::optional<Stop> find_build_deadlock();
  bool record_stop(const Stop& stop, const model::Graph& graph);

  Context& context_;
  Execution& execution_;
  CheckReport& report_;
  WarningFinder warnings_;
  bool seeks_only_builds_ = context_.knows({Discovery::kBuildingWaits});
  bool has_seen_order_ = false;
};

// Both throw LimitReached. `counted` executions come before the one that is about to be counted.
void check_execution_limit(const CheckOptions& options, std::uint64_t counted);
void check_outcome_limit(const CheckReport& report);

}  // namespace farside::checker
