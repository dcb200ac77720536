#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "litmus/hardware/run.hpp"

namespace farside::litmus {

/// How a script's iterations ended on a fabric.
struct Observations {
  std::map<model::FinalState, std::uint64_t> counts;
  std::uint64_t blocked = 0;  ///< Iterations in which some thread did not reach its end.
};

/// The first half of `run_on_fabric`, which knows nothing of what is allowed.
std::optional<Observations> observe(const model::Script& script, const RunOptions& options,
                                    base::Budget& budget);

/// The second half. It compares whole states, not just the items that the test shows.
Histogram judge(const Test& test, const Observations& observations, base::Budget& budget);

}  // namespace farside::litmus
