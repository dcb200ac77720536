#pragma once

// Cycles, made fit to read.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/consistency.hpp"
#include "report/naming.hpp"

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

/// A sentence for each step of a `model::sequential_cycle` that the machine takes out of order.
/// `order` is the graph's `Consistency::order()`.
std::vector<std::string> tell_reorderings(const model::Graph& graph, const model::Cycle& cycle,
                                          std::span<const model::Point> order,
                                          const Naming& naming);

}  // namespace farside::report
