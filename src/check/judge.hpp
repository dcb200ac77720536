#pragma once

#include "check/execution.hpp"
#include "check/warnings.hpp"
#include "explore/search.hpp"

namespace farside::checker {

/// Turns the endings of a program's executions into a report, whichever way they are found.
class Judge {
 public:
  /// More different outcomes than this end a search.
  static constexpr std::size_t kMaxOutcomes = 100'000;

  /// Borrows all three.
  Judge(Catalog& catalog, Execution& execution, CheckReport& report)
      : catalog_(catalog), execution_(execution), report_(report), warnings_(catalog) {}

  /// False once the verdict is settled. Throws LimitReached or Restart.
  bool weigh(explore::Ending ending, const model::Graph& graph);

 private:
  bool weigh_deadlock(const model::Graph& graph);
  bool weigh_complete(const model::Graph& graph);
  std::optional<Stop> fault_of_builds();
  bool settle(const Stop& stop, const model::Graph& graph);

  Catalog& catalog_;
  Execution& execution_;
  CheckReport& report_;
  Warnings warnings_;
  bool seeks_only_builds_ = catalog_.facts.contains({Fact::kBuildingWaits});
  bool has_seen_order_ = false;
};

/// Makes the report incomplete, unless it has a violation or a reason already.
void cut_short(CheckReport& report, std::string reason);

}  // namespace farside::checker
