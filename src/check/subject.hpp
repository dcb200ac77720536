#pragma once

#include <functional>
#include <vector>

#include "check/inspect.hpp"
#include "check/process.hpp"

namespace farside::checker {

/// What a check is of.
struct Subject {
  /// A thread as a violation leaves it, and the words of memory that its node has written.
  struct Dump {
    x86::Registers registers;
    std::vector<std::pair<Word, Word>> words;
  };

  std::vector<const Process*> processes;  ///< By rank.
  const StandardInput* input = nullptr;
  /// If set, it gets the thread at fault, for a debugger.
  std::function<void(const Dump&)> on_violation = {};
};

/// Throws UsageError for an option that is out of range.
void validate(const CheckOptions& options);

struct Checked {
  CheckReport report;
  bool is_jobless;  ///< The program ends without making a job, so there is nothing to check.
};

Checked check_subject(const Subject& subject, const CheckOptions& options,
                      const Extras& extras = {});

/// What the program prints in one random execution.
std::string sample_output(const Subject& subject, CheckOptions options);

}  // namespace farside::checker
