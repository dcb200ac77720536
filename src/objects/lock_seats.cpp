#include "farside/objects/detail/lock_seats.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"

namespace farside::detail {

void LockSeats::acquire_as(const Call& call, const spec::Specification& specification) {
  acquire([&](LockSeat&) { spec::perform(call, specification); });
}

bool LockSeats::try_acquire_as(const Call& call, const spec::Specification& specification) {
  return try_acquire([&](LockSeat&) { return spec::perform(call, specification).value<bool>(); });
}

void LockSeats::release_as(const Call& call, const spec::Specification& specification) noexcept {
  release([&](LockSeat&) { spec::perform(call, specification); });
}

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
