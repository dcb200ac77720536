#pragma once

#include <span>
#include <vector>

#include "litmus/fix/fix.hpp"

namespace farside::litmus {

/// Every insertion that might order something, in program order.
std::vector<Insertion> useful_insertions(const Test& test);

/// The test with `insertions`, which are in program order. Each poll still takes the operation that
/// it took, or one that has completed too, so more insertions never give more executions.
Test with_insertions(const Test& test, std::span<const Insertion> insertions);

}  // namespace farside::litmus
