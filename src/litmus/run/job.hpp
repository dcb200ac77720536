#pragma once

// Starts the nodes and threads on which a test runs. After a failure, both functions throw the
// first exception that is not merely the result of another.

#include <functional>

#include "farside/job.hpp"

namespace farside::litmus {

/// Runs `body` on each node of a new job of `size` nodes, which are threads of this process. Under
/// a launcher this process is one node, and the job may be larger.
void run_job(Rank size, JobOptions options, const std::function<void(Node&)>& body);

/// Runs each of `bodies` on a new thread of the node.
void run_threads(Node& node, const std::vector<std::function<void()>>& bodies);

}  // namespace farside::litmus
