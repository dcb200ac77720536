#pragma once

#include "job/rendezvous.hpp"

namespace farside::job::pmix {

/// Connects to the other processes that the launcher started. Gives the job a name that no other
/// has, and a secret unless the invitation has one.
Roster meet(Invitation invitation);

}  // namespace farside::job::pmix
