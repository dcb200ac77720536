#pragma once

// The fabric for networks without RDMA: one-sided operations as messages over libfabric's TCP
// connections. "Why ofi does not use libfabric's RMA" in docs/fabrics.md gives the reasons.
//
// An operation goes from `OfiEndpoint` through a `Session`, which encodes it, and a `Connection`,
// which sends it, to the `Provider`. `Engine` owns the last three, and `Progress` polls it.

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/fabric.hpp"

namespace farside::fabric::ofi {

/// The fabric's options.
struct Settings {
  /// Whether to detect arrivals by polling the buffers, where the provider allows it.
  bool poll_buffers = true;
  /// How long a peer may leave a connection or a request unanswered. Zero is for ever.
  std::optional<std::chrono::milliseconds> timeout = {};
};

/// The time-out of a node at `address`: 30 s, but none on loopback, where silence means a debugger
/// and not a network failure.
std::chrono::milliseconds default_timeout(std::string_view address);

/// Opens the fabric, with the time-out that FARSIDE_OFI_TIMEOUT_MS gives. Throws UsageError for a
/// bad value, and ResourceError if libfabric or its provider is missing.
std::unique_ptr<Fabric> open(Control& control);
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

/// What libfabric offers on this machine, for `farside doctor`.
struct LibraryInfo {
  std::string version;                 ///< Of libfabric. Empty if it cannot be loaded.
  std::vector<std::string> providers;  ///< Those that the fabric cannot use are marked "(unfit)".
  std::string chosen;                  ///< Empty if the fabric cannot run.
  std::string reason;                  ///< Why that one; or why none, with the remedy.
};

/// Loads libfabric. A problem is reported in `reason`, not thrown.
LibraryInfo query_library();

}  // namespace farside::fabric::ofi
