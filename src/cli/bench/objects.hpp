#pragma once

// The rows of `farside bench` in which node 0 uses an object on node 1. Node 0's result counts.

#include "cli/bench/harness.hpp"
#include "farside/node.hpp"

namespace farside::cli::bench {

Result time_call(Node& node, Budget budget);
Result time_ring(Node& node, Budget budget);
Result time_kv_get(Node& node, Budget budget);

}  // namespace farside::cli::bench
