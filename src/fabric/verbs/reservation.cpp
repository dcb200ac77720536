#include "fabric/verbs/reservation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "farside/error.hpp"

namespace farside::fabric::verbs {

const Prefixes::Registered& Prefixes::covering(std::size_t size) {
  const auto longest_if_enough = [&]() -> const Registered* {
    const Registered* longest = longest_.load(std::memory_order_acquire);
    return longest != nullptr && longest->size >= size ? longest : nullptr;
  };
  if (const Registered* known = longest_if_enough()) return *known;
  const std::scoped_lock lock(mutex_);
  if (const Registered* known = longest_if_enough()) return *known;

  const std::size_t needed = std::max(base::round_up(size, base::page_size()), kFirstPrefixBytes);
  const std::size_t generous = std::min(std::bit_ceil(needed), pages_.size());
  try {
    return add(generous);
  } catch (const ResourceError&) {
    if (needed >= generous) throw;
    return add(needed);
  }
}

const Prefixes::Registered& Prefixes::add(std::size_t size) {
  const std::size_t more = size - (all_.empty() ? 0 : all_.back().size);
  // The kernel would kill a process rather than refuse to pin its pages.
  if (more > kFirstPrefixBytes && more > base::available_memory()) {
    throw ResourceError(fmt::format(
        "too much memory: a region on demand needs {} more, and this machine has {} available",
        base::format_bytes(more), base::format_bytes(base::available_memory())));
  }
  longest_ = &all_.emplace_back(device_, pages_.first(size), access_);
  return all_.back();
}

std::string VerbsReservation::descriptor(bool is_relaxed) {
  return describe(extend(kFirstPrefixBytes, is_relaxed).window, is_relaxed);
}

/// Never a relaxed key, so that the results of this node's own gets stay in order.
detail::Key VerbsReservation::key_up_to(const std::byte* end) {
  return ordered_.covering(static_cast<std::size_t>(end - address())).registration.place().key;
}

Prefix VerbsReservation::extend(std::size_t size, bool is_relaxed) {
  const Prefixes::Registered& prefix =
      (is_relaxed ? relaxed_ : ordered_).covering(std::min(size, mapping_.size()));
  return {prefix.registration.window(), prefix.size};
}

}  // namespace farside::fabric::verbs
