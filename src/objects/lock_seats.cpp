#include "farside/objects/detail/lock_seats.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"

namespace farside::detail {

void LockSeats::refuse_to_lock() const {
  throw UsageError(
      fmt::format("this thread already holds lock \"{}\", which is not recursive; unlock it first",
                  lock_.name()));
}

void LockSeats::refuse_to_unlock() const {
  throw UsageError(fmt::format(
      "this thread unlocked \"{}\" but does not hold it; only the thread that locked may unlock",
      lock_.name()));
}

}  // namespace farside::detail
