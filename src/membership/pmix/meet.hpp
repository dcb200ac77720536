#pragma once

#include "membership/rendezvous.hpp"

namespace farside::membership::pmix {

/// Connects to the other processes that the launcher started. They draw a secret, which they use
/// unless the invitation has one.
Roster meet(const Invitation& invitation);

}  // namespace farside::membership::pmix
