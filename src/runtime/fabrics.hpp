#pragma once

#include <string_view>

#include "core/live/fabric_choice.hpp"

namespace farside::runtime {

/// Throws UsageError if this build has no such fabric.
core::OpenFabric find_fabric(std::string_view name);

/// Whether the verbs fabric has a port to use. Throws UsageError for a bad setting.
bool has_rdma_device();

}  // namespace farside::runtime
