#pragma once

// How the nodes of a job agree on a fabric: each describes itself, and all apply one rule.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/live/fabric_choice.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::runtime {

/// What a node tells the others about itself, so that all of them choose the same fabric.
struct NodeInfo {
  std::string host_name;
  std::string machine_id;  ///< A digest of `base::machine_identity`.
  std::string forced;      ///< The fabric that this node was told to use, if any.
  bool has_ofi = true;     ///< In its build.
  fabric::verbs::Offer rdma = {};

  /// Whether the two can map each other's memory. Clones of a virtual machine differ only in name.
  [[nodiscard]] bool shares_machine_with(const NodeInfo& other) const {
    return machine_id == other.machine_id && host_name == other.host_name;
  }
};

/// A NodeInfo names no more RDMA networks than this, so that it takes at most 256 bytes.
inline constexpr std::size_t kMaxNetworks = 28;

/// Looks for RDMA devices only if the job `may_span_machines` and no other fabric is forced. Throws
/// UsageError if this build lacks the forced fabric.
NodeInfo own_node_info(const std::string& forced, bool may_span_machines);

std::string encode(const NodeInfo& node);

/// Throws Error unless `encode` made the bytes.
NodeInfo decode_node_info(std::string_view bytes);

/// Throws UsageError if this build has no fabric of that name.
core::OpenFabric find_fabric(const core::FabricChoice& choice);

/// What the verbs fabric could use here: nothing, if this build lacks it. Throws UsageError for a
/// bad setting.
fabric::verbs::Offer rdma_offer();

/// The fabric that any node forces; else shm if all share a machine; else verbs if all have a port
/// on one network, and room for a connection to every node; else ofi. Looks at nothing but `nodes`,
/// which are by rank, so every node gets the same answer or the same error. Leaves `open` null.
core::FabricChoice choose_fabric(std::span<const NodeInfo> nodes, Rank me);

}  // namespace farside::runtime
