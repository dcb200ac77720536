#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/numa.hpp"

namespace farside::core {

/// Which NUMA node network memory goes on. Thread-safe.
class Locality {
 public:
  /// Leaves it to the kernel.
  Locality() = default;

  /// `wish` is `JobOptions::numa`, and `nic` names the fabric's device, if it has one. Throws
  /// ResourceError only if a wish cannot be met.
  Locality(std::string_view wish, std::string_view nic);

  /// The node for memory that the calling thread asks for; none to leave it to the kernel.
  [[nodiscard]] std::optional<base::NumaNode> choose() const;

  /// Directs pages that nothing has touched to a node from `choose`. Throws as the constructor
  /// does.
  void direct(std::span<std::byte> pages, base::NumaNode node) const;

 private:
  bool wished_ = false;
  std::optional<base::NumaMap> map_;
  std::optional<base::NumaNode> nic_;
};

}  // namespace farside::core
