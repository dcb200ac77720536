#pragma once

// Testing every pair of nodes. It drives the fabric itself and gathers over the control plane, so
// one broken pair neither fails a node nor hides another pair's result.

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "cli/doctor/diagnosis.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/fabric.hpp"
#include "membership/rendezvous.hpp"

namespace farside::cli::doctor {

/// The memory that `test_operations` needs on either side.
inline constexpr std::size_t kTestBytes = std::size_t{64} << 10;

/// Runs and verifies puts, gets, atomics and a bulk transfer between `local` and `remote`. Returns
/// the median time to read a word. Throws Error, which says what went wrong.
std::chrono::nanoseconds test_operations(fabric::Endpoint& endpoint, fabric::Place local,
                                         fabric::Target remote, Deadline deadline);

inline constexpr Rank kMaxTestedNodes = 256;

using OpenFabric = std::function<std::unique_ptr<fabric::Fabric>(fabric::Control&)>;

/// Tests every node from this one, for at most `limit` each, and serves the others' tests. Returns
/// each node's report on rank 0, and nothing on the others.
std::vector<NodeReport> test_pairs(membership::JoinResult joined, const OpenFabric& open,
                                   std::chrono::milliseconds limit, const Findings& problems);

}  // namespace farside::cli::doctor
