#pragma once

// Checks of the ranks, options and sizes that objects are given. Each throws UsageError.

#include <string_view>

#include "farside/object.hpp"

namespace farside::detail {

/// Returns `rank`, which must be a participant. `role`, such as "home", is for the message.
Rank checked_participant(const Object& object, std::string_view role, Rank rank);

/// Checks that this node is `rank`. `role`, such as "owner", is for the message.
void check_caller(const Object& object, std::string_view role, Rank rank);

/// Returns the participants that a broadcast names, or all of them if it names none.
Peers checked_receivers(const Object& object, Peers named);

/// The `option` of the object called `name` must be from `least` to `most`.
void check_option(std::string_view name, std::string_view option, std::size_t value,
                  std::size_t least, std::size_t most);

[[noreturn]] void throw_too_long(const Object& object, std::string_view what, std::size_t size,
                                 std::size_t most);

/// `what`, such as "key", must have at most `most` bytes.
inline void check_size(const Object& object, std::string_view what, std::size_t size,
                       std::size_t most) {
  if (size > most) throw_too_long(object, what, size, most);
}

}  // namespace farside::detail
