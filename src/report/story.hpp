#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/naming.hpp"

namespace farside::report {

/// An execution as the steps of a machine with store buffers and NICs, a sentence each.
/// `order` is the graph's `Consistency::order()`.
std::vector<std::string> tell_steps(const model::Graph& graph, std::span<const model::Point> order,
                                    const Naming& naming);

}  // namespace farside::report
