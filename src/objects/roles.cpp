#include "farside/objects/detail/roles.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside::detail {

Rank participant(const Object& object, std::string_view role, Rank rank) {
  if (!std::ranges::binary_search(object.participants(), rank)) {
    throw UsageError(fmt::format("the {} of \"{}\" is rank {}, which takes no part; choose from {}",
                                 role, object.name(), rank,
                                 fmt::join(object.participants(), ", ")));
  }
  return rank;
}

void check_caller(const Object& object, std::string_view role, Rank rank) {
  if (object.node().rank() != rank) {
    throw UsageError(fmt::format("rank {} may not write \"{}\"; only its {}, rank {}, may",
                                 object.node().rank(), object.name(), role, rank));
  }
}

Peers receivers(const Object& object, Peers named) {
  for (const Rank rank : named) participant(object, "receiver", rank);
  return named.empty() ? Peers(object.participants()) : named;
}

}  // namespace farside::detail
