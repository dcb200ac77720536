#pragma once

#include "base/budget.hpp"
#include "check/native/explore.hpp"
#include "check/native/native_program.hpp"
#include "check/native/races.hpp"
#include "explore/search.hpp"
#include "farside/check.hpp"

namespace farside::checker {

/// Turns the endings of a program's executions into a report, whichever way they are found.
class Judge {
 public:
  /// More different outcomes than this end a search.
  static constexpr std::size_t kMaxOutcomes = 100'000;

  /// Borrows all three.
  Judge(const Task& task, const NativeProgram& program, CheckReport& report);

  /// False once the verdict is settled. Throws LimitReached.
  bool weigh(Ending ending, const Graph& graph);

  /// Settles it for a program that has done something else on replay.
  void diverged(const Diverged& divergence);

 private:
  bool weigh_complete(const Graph& graph);
  bool settle(const std::optional<Stop>& stop, const Graph& graph);

  const CheckOptions& options_;
  const Inspector& inspector_;
  const NativeProgram& program_;
  CheckReport& report_;
  Races races_;
};

/// Makes the report incomplete, unless it has a violation or a reason already.
void cut_short(CheckReport& report, std::string reason);

}  // namespace farside::checker
