#pragma once

// Puts the states, steps and cycles of a litmus test into words.

#include <string>
#include <string_view>
#include <vector>

#include "litmus/explain/explain.hpp"
#include "model/consistency.hpp"
#include "report/naming.hpp"

namespace farside::litmus {

/// Names an execution of `explore::ScriptProgram` as its test does. It borrows the graph.
report::Naming naming_of(const Test& test, const model::Graph& graph);

/// The items that the test shows, as in "0:r0 = 1, x = 2".
std::string state_text(const Test& test, const model::FinalState& state);

/// For an execution that the model allows: every step of the machine.
std::vector<std::string> steps_of(const report::Naming& naming);

/// A sentence for each edge of a `model::sequential_cycle` that the machine takes out of order.
std::vector<std::string> reorderings_of(const report::Naming& naming, const model::Cycle& cycle);

using WhyEdge = std::string_view (*)(const model::Graph&, const model::Edge&);
Reasons reasons_of(const report::Naming& naming, const model::Cycle& cycle, WhyEdge why);

std::string steps_text(const std::vector<std::string>& steps);
std::string cycle_text(const Reasons& cycle);

}  // namespace farside::litmus
