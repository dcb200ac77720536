#pragma once

// Helpers for the tests of `farside run`.

#include <gtest/gtest.h>

#include <string>

#include "support/command.hpp"

namespace farside::testing {

/// The command that runs the shell script `script` on `size` nodes.
inline Words script_job(int size, const std::string& script) {
  return {FARSIDE_COMMAND, "run", "-n", std::to_string(size), "sh", "-c", script};
}

/// Runs a line of bash in which `farside` is this build's command.
inline Outcome run_shell(const std::string& line) {
  return run_command({"bash", "-c", R"(PATH="${0%/*}:$PATH"; )" + line, FARSIDE_COMMAND});
}

/// The command exited with `status`, and its last line holds every one of `phrases`.
inline ::testing::AssertionResult ends_with(const Outcome& outcome, int status,
                                            const Words& phrases) {
  const Words lines = lines_of(outcome.err);
  bool good = outcome.status == status && !lines.empty() && lines.back().starts_with("farside: ");
  for (const std::string& phrase : phrases) {
    good = good && lines.back().find(phrase) != std::string::npos;
  }
  return ::testing::AssertionResult(good) << outcome;
}

inline bool has_ended(const std::string& pid) { return process_state(std::stoi(pid)) == 'X'; }

}  // namespace farside::testing
