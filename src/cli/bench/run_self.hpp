#pragma once

// Running the `farside` command as a child of itself, as `bench` and `doctor` do to start jobs.

#include <string>
#include <vector>

#include "cli/command.hpp"

namespace farside::cli::bench {

/// The file that this process runs.
std::string own_executable();

/// The exit status and the standard output of a child process.
struct ChildResult {
  ExitStatus status;
  std::string output;
};

/// Runs `farside ARGUMENT...` in a child process, which shares standard error and ends if this
/// process does. A launcher takes over its process's signals and output, so each job needs a child.
ChildResult run_self(std::vector<std::string> arguments);

}  // namespace farside::cli::bench
