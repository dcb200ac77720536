#include "farside/error.hpp"

namespace farside {

PeerError::PeerError(Rank rank, const std::string& cause)
    : Error("rank " + std::to_string(rank) + " failed: " + cause), rank_(rank) {}

}  // namespace farside
