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
  /// What the program prints, if it ends without making a job.
  std::optional<std::string> jobless_output;
};

Checked check_subject(const Subject& subject, const CheckOptions& options,
                      const Extras& extras = {});

}  // namespace farside::checker
