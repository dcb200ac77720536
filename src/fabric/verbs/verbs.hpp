#pragma once

// InfiniBand and RoCE. `endpoint` turns operations into requests, `connection` keeps one send
// queue in order, `responder` is the far end of it, and `choice` picks the port.

#include <memory>

#include "fabric/fabric.hpp"
#include "fabric/verbs/settings.hpp"

namespace farside::fabric::verbs {

/// Opens the best port that the FARSIDE_VERBS_* variables allow. Asks no peer. Throws UsageError
/// for a bad setting, and ResourceError if there is no such port or it does not work.
std::unique_ptr<Fabric> open(Control& control);

/// The same, whatever the environment says.
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

}  // namespace farside::fabric::verbs
