#pragma once

#include <string_view>

#include "core/live/live_host.hpp"

namespace farside::runtime {

/// Throws UsageError if this build has no such fabric.
core::LiveHost::OpenFabric find_fabric(std::string_view name);

}  // namespace farside::runtime
