#pragma once

// The ways to run a check. Each adds to `report`, and may throw LimitReached or Recut.

#include "base/budget.hpp"
#include "check/native/inspect.hpp"
#include "check/native/native_program.hpp"
#include "check/native/traps.hpp"
#include "explore/search.hpp"
#include "farside/check.hpp"

namespace farside::checker {

/// What the ways have in common.
struct Task {
  const CheckOptions& options;
  const Body& body;
  const Inspector& inspector;  ///< May be empty.
  Setting setting;
  base::Budget& budget;
  Traps& traps;
};

/// Every execution, in this process.
void explore_all(const Task& task, CheckReport& report);

/// Follows a search, and may end it by throwing.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// Many times a second.
  virtual void look(const Search& search) = 0;

  /// Around the judging of a complete execution.
  virtual void before_counting() {}
  virtual void after_counting(Search& /*search*/) {}
};

void explore_all(const Task& task, CheckReport& report, Watcher& watcher);

CheckProgress progress_of(std::uint64_t executions, double remaining);

/// One execution in which building waits, to see whether nodes wait for each other there.
void try_building(const Task& task, CheckReport& report);

/// The execution that `options.replay` names.
void replay(const Task& task, CheckReport& report);

}  // namespace farside::checker
