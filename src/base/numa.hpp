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
  /// It takes longer `with_devices`. Throws ResourceError if hwloc is missing.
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

/// Decides which NUMA node network memory goes on. Thread-safe.
class NumaPolicy {
 public:
  /// Leaves it to the kernel.
  NumaPolicy() = default;

  /// `setting` is `JobOptions::numa`, and `nic` names the fabric's device, if it has one. Throws
  /// ResourceError only if an explicit setting cannot be honoured.
  NumaPolicy(std::string_view setting, std::string_view nic);

  /// The node for memory that the calling thread asks for; none to leave it to the kernel.
  [[nodiscard]] std::optional<NumaNode> choose() const;

  /// Places untouched pages on a node from `choose`. Throws as the constructor does.
  void apply(std::span<std::byte> pages, NumaNode node) const;

 private:
  bool is_explicit_ = false;
  std::optional<NumaMap> map_;
  std::optional<NumaNode> nic_;
};

}  // namespace farside::base
