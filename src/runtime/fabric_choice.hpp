#pragma once

#include <span>

#include "core/live/fabric_choice.hpp"
#include "runtime/cards.hpp"

namespace farside::runtime {

/// The fabric that any node forces; else shm if all share a host; else verbs if all have a port on
/// one network, and room for a connection to every node; else ofi. Looks at nothing but the cards,
/// which are by rank, so every node gets the same answer or the same error. Leaves `open` null.
core::FabricChoice choose_fabric(std::span<const Card> cards, Rank me);

}  // namespace farside::runtime
