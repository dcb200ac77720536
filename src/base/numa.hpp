#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

struct hwloc_topology;

namespace farside::base {

/// The kernel's number for a NUMA node.
using NumaNode = unsigned;

/// True if this machine has more than one NUMA node. Does not load hwloc.
bool has_several_numa_nodes();

/// This machine's NUMA nodes and devices, as hwloc sees them. Thread-safe.
class NumaMap {
 public:
  /// Finding devices takes longer. Throws ResourceError if hwloc is missing.
  explicit NumaMap(bool with_devices);

  /// The node of the CPU that runs the calling thread, and that of an RDMA device, if it is known.
  [[nodiscard]] std::optional<NumaNode> node_of_this_thread() const;
  [[nodiscard]] std::optional<NumaNode> node_of_device(std::string_view name) const;

  /// True if the calling thread has a memory policy, as `numactl` gives one.
  [[nodiscard]] bool thread_has_policy() const;

  /// Pages of `memory` that are touched from now on, by any process, come from `node` while it has
  /// some. False, with `errno` set, if the kernel refuses.
  bool prefer(std::span<std::byte> memory, NumaNode node) const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace farside::base
