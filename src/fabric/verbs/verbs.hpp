#pragma once

// InfiniBand and RoCE. `endpoint` turns operations into requests, `connection` keeps one send
// queue in order, `responder` is the far end of it, and `choice` picks the port.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fabric/fabric.hpp"
#include "fabric/verbs/settings.hpp"

namespace farside::fabric::verbs {

/// What this node brings to a job.
struct Offer {
  std::vector<std::uint32_t> networks;  ///< Those that it has a port on, best first.
  std::uint32_t queue_pairs = 0;        ///< The least `max_qp` of those ports' devices.
  std::uint32_t connections = 0;        ///< About how many its memlock limit has room for.
};

/// Under the FARSIDE_VERBS_* variables. Has no networks if no port is usable. Throws UsageError for
/// a bad setting.
Offer offer();

/// Opens the best port on `network`, or on any, that the FARSIDE_VERBS_* variables allow. Asks no
/// peer. Throws UsageError for a bad setting, and ResourceError if there is no such port or it does
/// not work.
std::unique_ptr<Fabric> open(Control& control, std::optional<std::uint32_t> network);

/// The same, whatever the environment says.
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

}  // namespace farside::fabric::verbs
