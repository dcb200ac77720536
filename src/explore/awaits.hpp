#pragma once

// What a failed await attempt means for the rest of a search.

#include "model/graph.hpp"

namespace farside::explore {

/// True if the thread's last `length` operations, a failed attempt, can never be revisited: after
/// the last of them that passed over a newer write, none reads. Such a graph only leads to
/// executions that stay blocked, and the graph in which the newer write is read covers them.
bool is_doomed(const model::Graph& graph, model::ThreadId thread, std::uint32_t length);

/// For a graph in which no thread can go on: true if some are blocked, each by an await that has
/// failed on the latest values.
bool is_deadlock(const model::Graph& graph);

}  // namespace farside::explore
