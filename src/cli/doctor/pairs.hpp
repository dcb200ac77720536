#pragma once

// Testing every pair of nodes. It drives the fabric itself and gathers over the control plane, so
// one broken pair neither fails a node nor hides another pair's result.

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/doctor/finding.hpp"
#include "fabric/fabric.hpp"
#include "membership/rendezvous.hpp"

namespace farside::cli::doctor {

inline constexpr Rank kMaxTestedNodes = 256;

/// One node's operations on another's memory.
struct Trial {
  std::chrono::nanoseconds read{};  ///< The median time of a word's read.
  std::string error = {};           ///< Empty if it passed.
};

struct NodeReport {
  std::vector<Trial> trials;  ///< By target.
  Findings problems = {};     ///< Of the node's machine.
};

using OpenFabric = std::function<std::unique_ptr<fabric::Fabric>(fabric::Control&)>;

/// Tries every node from this one, for at most `limit` each, and serves the others' trials. Returns
/// each node's report on rank 0, and nothing on the others.
std::vector<NodeReport> test_pairs(membership::Roster roster, const OpenFabric& open,
                                   std::chrono::milliseconds limit, const Findings& problems);

/// A report as a control message.
std::string encode(const NodeReport& report);
NodeReport decode_report(std::string_view bytes, Rank size);

}  // namespace farside::cli::doctor
