#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"

// This process as a client of its launcher's PMIx server. The first call loads libpmix and
// connects, or throws ResourceError. The connection lasts until the process exits: PMIx counts its
// users, so MPI may start and end at any time beside it.
namespace farside::membership::pmix {

Rank rank();
Rank size();

/// Publishes `mine` and returns what every process published, by rank. All call it equally often.
/// Throws Error if some have not done so within `timeout`.
std::vector<std::string> gather(std::string_view mine, std::chrono::milliseconds timeout);

}  // namespace farside::membership::pmix
