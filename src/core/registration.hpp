#pragma once

#include "base/sleepers.hpp"
#include "fabric/fabric.hpp"
#include "farside/detail/direct.hpp"

namespace farside::core {

/// Gives a piece of the fabric's memory a `detail::Registration`, so that `Local`s can reach it
/// while this lives, and only in this process.
class ScopedRegistration {
 public:
  ScopedRegistration(detail::Place in_fabric, base::NodeSleepers& sleepers);
  ScopedRegistration(const ScopedRegistration&) = delete;
  ScopedRegistration& operator=(const ScopedRegistration&) = delete;
  ~ScopedRegistration();

  [[nodiscard]] detail::Place place() const { return place_; }

 private:
  detail::Place place_;
};

/// True for a live place in the checker's memory. Most have no key, since the checker tracks their
/// lifetimes itself. The rest have theirs in the registration's `fabric_key` and not its `key`, so
/// that `is_registered` is false for them.
inline bool is_simulated(detail::Place place) {
  return place.key == 0 ? place.address != nullptr
                        : detail::Registration::of(place.key)->fabric_key == place.key;
}

/// The first key of `registration`.
detail::Key first_key(const detail::Registration& registration);

/// Throws UsageError for a place that is null or stale.
[[noreturn]] void throw_bad_local(detail::Place place, Where where);

/// The same place with the fabric's key in place of the registration's. Throws if it is stale.
inline detail::Place in_fabric(detail::Place place, std::size_t size, Where where) {
  if (detail::is_registered(place)) [[likely]] {
    const detail::Key key = detail::Registration::of(place.key)->fabric_key;
    if (fabric::Reservation* reservation = fabric::Reservation::of(key)) [[unlikely]] {
      return {place.address, reservation->key_up_to(place.address + size)};
    }
    return {place.address, key};
  }
  if (!is_simulated(place) && (place.key != 0 || size != 0)) throw_bad_local(place, where);
  return place;
}

}  // namespace farside::core
