#include "farside/objects/detail/lock_seats.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"

namespace farside::detail {

LockSeats::LockSeats(const Object& lock)
    : lock_(lock), seats_(lock.node()), holdings_(lock, [this](int thread) {
        const LockSeat& seat = seats_.of(thread);
        return std::vector<Holdings::Index>(seat.holds && !seat.gave_up ? 1 : 0);
      }) {}

void LockSeats::acquire_as(const Call& call, const spec::Specification& specification) {
  acquire([&](LockSeat&) { spec::perform(call, specification); });
}

bool LockSeats::try_acquire_as(const Call& call, const spec::Specification& specification) {
  return try_acquire([&](LockSeat&) { return spec::perform(call, specification).value<bool>(); });
}

void LockSeats::release_as(const Call& call, const spec::Specification& specification) noexcept {
  release([&](LockSeat&) { spec::perform(call, specification); });
}

void LockSeats::give_up(LockSeat& seat) const noexcept {
  seat.holds = seat.gave_up = true;
  holdings_.give_up();
}

void LockSeats::refuse_to_lock() const {
  holdings_.check_not_poisoned();
  lock_.node().check_alive(lock_.participants());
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
