#pragma once

#include "farside/detail/direct.hpp"

namespace farside::core {

/// Lets `Local`s reach a piece of the fabric's memory while it lives, and only in this process.
class Registered {
 public:
  Registered(detail::Place in_fabric, detail::Sleepers& sleepers);
  Registered(const Registered&) = delete;
  Registered& operator=(const Registered&) = delete;
  ~Registered();

  /// For `Local`s.
  [[nodiscard]] detail::Place place() const { return place_; }

 private:
  detail::Place place_;
};

/// Throws UsageError for a place that has a key and is not registered, or is null.
[[noreturn]] void throw_bad_local(detail::Place place, Where where);

/// The fabric's name for a `Local`'s place.
inline detail::Place in_fabric(detail::Place place, std::size_t size, Where where) {
  if (detail::is_registered(place)) [[likely]] {
    return {place.address, detail::Registration::of(place.key)->fabric_key};
  }
  if (place.key != 0 || (place.address == nullptr && size != 0)) throw_bad_local(place, where);
  return place;
}

}  // namespace farside::core
