#pragma once

#include "core/live/fabric_choice.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::runtime {

/// Throws UsageError if this build has no fabric of that name.
core::OpenFabric find_fabric(const core::FabricChoice& choice);

/// What the verbs fabric could use here: nothing, if this build lacks it. Throws UsageError for a
/// bad setting.
fabric::verbs::Offer rdma_offer();

}  // namespace farside::runtime
