#pragma once

// Sequential consistency: program order, rf, mo and reads-before have no cycle when every write
// takes effect at once and remote atomics are indivisible. The words of one long operation are
// unordered among themselves. Spawning and joining count as program order.

#include "model/consistency.hpp"
#include "model/graph.hpp"

namespace farside::model {

/// For a graph that the model allows. Takes linear time.
bool is_sequential(const Graph& graph);

/// Steers the search for a cycle towards the operations that a report is about.
struct CycleOptions {
  /// By operation: whether the cycle may use it. Those of each thread must be a prefix of it.
  std::vector<bool> operations;
  /// The cycle passes through the first of these that lies on any.
  std::vector<EventId> preferred;
  /// Takes the remote side of a long put or get as one step, so that tearing makes a cycle. An edge
  /// between two of its words is then like the one inside an atomic, if it leads backwards.
  bool whole_transfers = false;
};

/// A cycle that shows why the graph is not sequentially consistent, or an empty one if it is.
/// Unless the graph is large, no other cycle has fewer edges outside program order.
///
/// Its points are issue points, and a stretch of one thread's program order is one edge. An edge of
/// `Rule::kAtomicOrder` leads from a remote atomic's write back to its read: the two are one step.
Cycle sequential_cycle(const Graph& graph, const CycleOptions& options = {});

}  // namespace farside::model
