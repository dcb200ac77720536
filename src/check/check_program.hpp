#pragma once

// The entry to the checker, for `farside::check` and for the command.

#include <functional>
#include <vector>

#include "check/inspect.hpp"
#include "check/process.hpp"

namespace farside::checker {

/// The processes that hold the program to check, and their input.
struct CheckedProgram {
  /// A thread as a violation leaves it, and the words of memory that its node has written.
  struct Dump {
    x86::Registers registers;
    std::vector<std::pair<Word, Word>> words;
  };

  std::vector<const Process*> processes;  ///< By rank.
  const StandardInput* input = nullptr;
  /// If set, it is given the state of the failing thread, for a debugger.
  std::function<void(const Dump&)> on_violation = {};
};

/// Throws UsageError for an option that is out of range.
void validate(const CheckOptions& options);

struct CheckResult {
  CheckReport report;
  bool is_jobless;  ///< The program ends without making a job, so there is nothing to check.
};

CheckResult check_program(const CheckedProgram& program, const CheckOptions& options,
                          const InternalOptions& internal = {});

/// What the program prints in one random execution.
std::string sample_output(const CheckedProgram& program, CheckOptions options);

}  // namespace farside::checker
