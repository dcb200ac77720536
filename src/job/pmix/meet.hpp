#pragma once

#include "job/rendezvous.hpp"

namespace farside::job::pmix {

/// Connects to the other processes that the launcher started. They draw a secret, which they use
/// unless the invitation has one.
Roster meet(const Invitation& invitation);

}  // namespace farside::job::pmix
