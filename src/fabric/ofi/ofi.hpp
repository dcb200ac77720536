#pragma once

#include <memory>

#include "fabric/fabric.hpp"
#include "fabric/ofi/settings.hpp"

namespace farside::fabric::ofi {

/// One-sided operations as messages over libfabric's connections, for networks without RDMA.
/// Throws ResourceError if libfabric or its provider is missing.
std::unique_ptr<Fabric> open(Control& control);
std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings);

}  // namespace farside::fabric::ofi
