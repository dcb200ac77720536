#pragma once

#include <functional>

#include "farside/job.hpp"
#include "model/script.hpp"

namespace farside::litmus {

/// One more than the highest rank that the script names.
Rank nodes_needed(const model::Script& script);

/// Runs `body` on each node of a new job of `size` nodes, which are threads of this process. Under
/// a launcher this process is one node, and the job may be larger. Throws what began a failure.
void run_job(Rank size, JobOptions options, const std::function<void(Node&)>& body);

/// Runs `bodies` on threads of the node. Throws what began a failure.
void run_threads(Node& node, const std::vector<std::function<void()>>& bodies);

}  // namespace farside::litmus
