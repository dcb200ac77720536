#pragma once

#include <chrono>

#include "farside/detail/sleepers.hpp"

namespace farside::base {

/// A thread's place among a node's sleepers. It may miss a write that comes as it is made.
class Subscription {
 public:
  /// `futex` is one of theirs.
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

/// One that is always empty.
detail::Sleepers& no_sleepers();

}  // namespace farside::base
