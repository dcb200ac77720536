#pragma once

// The fabric for networks without RDMA: one-sided operations as messages over TCP.
//
// An operation goes from `OfiEndpoint` through a `Session`, which encodes it, to a `Connection`,
// which sends it. `Engine` owns the last two and the `Listener`, and `Progress` polls it.

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>

#include "fabric/fabric.hpp"

namespace farside::fabric::ofi {

/// The ports that a node may listen on. With the default, the kernel picks one.
struct PortRange {
  int low = 0;
  int high = 0;
};

/// The fabric's options.
struct Settings {
  PortRange ports = {};
  /// How long a peer may leave a connection or a request unanswered. Zero is for ever.
  std::optional<std::chrono::milliseconds> timeout = {};
};

/// The time-out of a node at `address`: 30 s, but none on loopback, where silence means a debugger
/// and not a network failure.
std::chrono::milliseconds default_timeout(std::string_view address);

/// Throws UsageError for a bad value.
Settings settings_from_environment();

/// Opens the fabric, with the environment's settings. Throws UsageError or ResourceError.
std::unique_ptr<Fabric> open(Control& control);
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

}  // namespace farside::fabric::ofi
