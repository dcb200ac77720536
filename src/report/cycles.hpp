#pragma once

// Shortens the cycles of an execution graph, and gives the reason for each edge in words.

#include <string_view>

#include "model/consistency.hpp"

namespace farside::report {

/// Shortens a cycle from `Consistency::refute`. It drops the hops from a write's issue to its
/// effect, so an edge starts at the *event* where the last one ends. It skips what program order
/// merely passes through, and keeps a fence or a wait that makes the order.
model::Cycle fold(const model::Graph& graph, model::Cycle cycle);

/// Turns a cycle so that it starts at the first event of its lowest thread.
void start_at_top(const model::Graph& graph, model::Cycle& cycle);

/// "po", "rf" and so on.
std::string_view edge_label(model::Rule rule);

/// Why the model has an edge of a folded cycle, in plain words.
std::string_view model_reason(const model::Graph& graph, const model::Edge& edge);

/// Why sequential consistency has an edge of a `model::sequential_cycle`.
std::string_view sequential_reason(const model::Graph& graph, const model::Edge& edge);

}  // namespace farside::report
