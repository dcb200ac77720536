#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/launch/processes.hpp"

namespace farside::cli {

/// Starts the nodes, watches them to their end, and returns the first cause if the job failed.
/// Each byte on `signals` is a signal for the job. When `signals` closes, the job is killed.
/// With `keep_going`, one more of `streams` follows the nodes', for news of their failures.
/// Takes over this process's children and SIGCHLD, and leaves no descendant behind.
std::optional<std::string> keep_job(const Plan& plan, std::vector<Streams> streams,
                                    const base::Descriptor& signals);

}  // namespace farside::cli
