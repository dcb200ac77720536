#pragma once

// Sequential consistency: program order, rf, mo and reads-before have no cycle when every write
// takes effect at once and remote atomics are indivisible. The words of one long operation are
// unordered among themselves. Spawning and joining count as program order.

#include "model/consistency.hpp"
#include "model/graph.hpp"

namespace farside::model {

/// For a graph that the model allows. Takes linear time.
bool is_sequential(const Graph& graph);

/// A cycle, or an empty one if `is_sequential`. Unless the graph is large, no other has fewer edges
/// outside program order.
///
/// Its points are issue points, and a stretch of one thread's program order is one edge. An edge of
/// `Rule::kAtomicOrder` leads from a remote atomic's write back to its read: the two are one step.
Cycle sequential_cycle(const Graph& graph);

}  // namespace farside::model
