#pragma once

#include "cli/launch/plan.hpp"

namespace farside::cli {

/// Runs the job to its end. Throws its first cause if it fails, and UsageError if it cannot start.
/// Call it once, from a process with one thread.
///
/// Two processes share the work. This one copies output, and may block on a slow reader or be
/// killed. Its child, the keeper, starts and ends the nodes from a session of its own, so that a
/// terminal's signals reach them only once, and so that it outlives this process to clean up.
void launch(const Plan& plan);

}  // namespace farside::cli
