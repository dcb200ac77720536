#pragma once

#include <string>
#include <vector>

#include "litmus/test.hpp"

namespace farside::litmus {

/// Follows the sentences as a reader would, with a memory and store buffers, and returns the state
/// that they lead to. Throws std::runtime_error at the first one that cannot be true.
model::FinalState replay(const Test& test, const std::vector<std::string>& steps);

}  // namespace farside::litmus
