#pragma once

// This process as a client of its launcher's PMIx server. The first call loads libpmix and
// connects, or throws ResourceError. The connection lasts until the process exits: PMIx counts its
// users, so MPI may start and end at any time beside it.

#include "membership/rendezvous.hpp"

namespace farside::membership::pmix {

Rank rank();
Rank size();

/// Connects to the other processes that the launcher started. Rank 0 draws a secret for them, which
/// they use unless the request has one.
JoinResult join(JoinRequest request);

}  // namespace farside::membership::pmix
