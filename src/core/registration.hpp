#pragma once

#include "farside/detail/direct.hpp"

namespace farside::core {

/// Lets `Local`s reach a piece of the fabric's memory while it lives, and only in this process.
class ScopedRegistration {
 public:
  ScopedRegistration(detail::Place in_fabric, detail::Sleepers& sleepers);
  ScopedRegistration(const ScopedRegistration&) = delete;
  ScopedRegistration& operator=(const ScopedRegistration&) = delete;
  ~ScopedRegistration();

  /// For `Local`s.
  [[nodiscard]] detail::Place place() const { return place_; }

 private:
  detail::Place place_;
};

/// True for a live place of the checker's. Most have no key, since the checker follows their
/// lifetimes itself. For the rest, the key stands in `fabric_key`, where no inline access finds it.
inline bool is_simulated(detail::Place place) {
  return place.key == 0 ? place.address != nullptr
                        : detail::Registration::of(place.key)->fabric_key == place.key;
}

/// The first key of `registration`.
detail::Key first_key(const detail::Registration& registration);

/// Throws UsageError for a place that is null or stale.
[[noreturn]] void throw_bad_local(detail::Place place, Where where);

/// The fabric's name for a `Local`'s place.
inline detail::Place in_fabric(detail::Place place, std::size_t size, Where where) {
  if (detail::is_registered(place)) [[likely]] {
    return {place.address, detail::Registration::of(place.key)->fabric_key};
  }
  if (!is_simulated(place) && (place.key != 0 || size != 0)) throw_bad_local(place, where);
  return place;
}

}  // namespace farside::core
