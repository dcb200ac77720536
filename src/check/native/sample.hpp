#pragma once

#include "check/native/explore.hpp"

namespace farside::checker {

/// Tries `options.samples` random executions, in this process. The verdict is never verified.
void sample(const Task& task, CheckReport& report);

}  // namespace farside::checker
