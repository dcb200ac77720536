#pragma once

#include <string_view>

#include "farside/object.hpp"

namespace farside::detail {

/// Returns `rank`, which has a `role` such as "home". Throws UsageError if it is no participant.
Rank participant(const Object& object, std::string_view role, Rank rank);

/// Throws UsageError unless this node is `rank`, the one with the `role` that a method needs.
void check_caller(const Object& object, std::string_view role, Rank rank);

/// The nodes that a broadcast names, or every participant if it names none.
Peers receivers(const Object& object, Peers named);

}  // namespace farside::detail
