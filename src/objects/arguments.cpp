#include "farside/objects/detail/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside::detail {

Rank checked_participant(const Object& object, std::string_view role, Rank rank) {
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

Peers checked_receivers(const Object& object, Peers named) {
  for (const Rank rank : named) checked_participant(object, "receiver", rank);
  return named.empty() ? Peers(object.participants()) : named;
}

void check_option(std::string_view name, std::string_view option, std::size_t value,
                  std::size_t least, std::size_t most) {
  if (value >= least && value <= most) return;
  throw UsageError(fmt::format("the {} of \"{}\" is {}; choose from {} to {}", option, name, value,
                               least, most));
}

void throw_too_long(const Object& object, std::string_view what, std::size_t size,
                    std::size_t most) {
  throw UsageError(
      fmt::format("a {} of {} bytes is too long for \"{}\"; shorten it to {} bytes or fewer", what,
                  size, object.name(), most));
}

}  // namespace farside::detail
