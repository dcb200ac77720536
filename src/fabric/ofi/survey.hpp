#pragma once

// What libfabric offers on this machine, as plain data.

#include <string>
#include <vector>

namespace farside::fabric::ofi {

struct ProviderInfo {
  std::string name;
  bool fit = false;  ///< The fabric can use it.
};

struct Survey {
  std::string version;  ///< Of libfabric. Empty if it cannot be loaded.
  std::vector<ProviderInfo> providers;
  std::string chosen;  ///< Empty if the fabric cannot run.
  std::string reason;  ///< Why that one; or why none, with the remedy.
};

/// Loads libfabric. A problem is reported in `reason`, not thrown.
Survey survey();

}  // namespace farside::fabric::ofi
