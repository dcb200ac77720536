#pragma once

#include <cerrno>
#include <cstddef>
#include <optional>
#include <string_view>

namespace farside::fabric::verbs {

/// Raises the soft limit to the hard one.
void raise_memlock_limit();

/// The bytes that this process may lock. Nothing if there is no limit, or it is exempt.
std::optional<std::size_t> memlock_limit();

/// Throws ResourceError for an action that had to lock about `wanted` bytes in memory. If
/// RLIMIT_MEMLOCK can be the cause, it gives the bytes, the limit and the remedy.
[[noreturn]] void throw_lock_error(std::string_view action, std::size_t wanted, int error = errno);

}  // namespace farside::fabric::verbs
