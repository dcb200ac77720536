#pragma once

#include <chrono>

namespace farside::checker {

/// How often a check looks at its budget, and how often it tells of its progress.
inline constexpr std::chrono::milliseconds kLookPeriod(20);
inline constexpr std::chrono::milliseconds kProgressPeriod(250);

/// Paces something that is to be done now and then.
class Pulse {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Pulse(Clock::duration period) : period_(period) {}

  /// True once a period at most.
  bool is_due() {
    const Clock::time_point now = Clock::now();
    if (now - last_ < period_) return false;
    last_ = now;
    return true;
  }

 private:
  Clock::duration period_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace farside::checker
