#pragma once

// The program's side of `farside check`.

#include <functional>

#include "farside/job.hpp"

namespace farside::runtime {

/// True if `farside check` has started this process, directly or through a wrapper.
bool is_checked();

/// What `run` does then: checks `body` and sends the report. Returns 1 for a violation or an error.
/// An incomplete search returns 0, so that the program goes on to its next `run`.
int run_checked(const std::function<void(Node&)>& body, const JobOptions& options);

/// What `Job` does then: tells the command, which the program cannot prevent, and throws.
[[noreturn]] void refuse_job();

}  // namespace farside::runtime
