#pragma once

#include <chrono>

#include "farside/detail/sleepers.hpp"

namespace farside::base {

/// Registers the calling thread with a `Sleepers`, so that writers wake it. It may miss a write
/// that is concurrent with its construction.
class Subscription {
 public:
  /// `futex` is a member of `sleepers`.
  Subscription(detail::Sleepers& sleepers, std::uint32_t& futex);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  /// False if the time ran out, or a signal came. Once it is true, the subscription is used up.
  [[nodiscard]] bool sleep(std::chrono::nanoseconds limit) const;

 private:
  detail::Sleepers& sleepers_;
  std::uint32_t& futex_;
  std::uint32_t armed_;
};

/// Wakes whoever sleeps on that futex of a `Sleepers`.
void wake(std::uint32_t& futex) noexcept;

/// A `Sleepers` that no thread ever sleeps on.
detail::Sleepers& no_sleepers();

}  // namespace farside::base
