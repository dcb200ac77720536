#pragma once

#include "check/native/explore.hpp"
#include "check/native/judge.hpp"

namespace farside::checker {

/// Makes sure that a program does the same when it is given the same values. The search notices
/// only differences in what it runs again, and it never runs the end of an execution twice.
class Steadiness {
 public:
  /// Runs the first execution twice. Borrows both, and may settle the verdict.
  Steadiness(const Task& task, CheckReport& report);

  /// After the search: runs the first execution again. A violation is run again to be explained.
  void confirm();

 private:
  void repeat_first();

  CheckReport& report_;
  NativeProgram program_;
  Judge judge_;
  std::optional<Graph> first_;
};

}  // namespace farside::checker
