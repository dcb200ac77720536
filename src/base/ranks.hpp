#pragma once

#include <span>
#include <string>

#include "farside/types.hpp"

namespace farside::base {

/// "rank 3", or "ranks 0-2, 5". Takes them in ascending order.
std::string format_ranks(std::span<const Rank> ranks);

}  // namespace farside::base
