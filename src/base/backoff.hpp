#pragma once

#include <chrono>
#include <cstdint>

#include "farside/detail/direct.hpp"

namespace farside::base {

/// Is told when a polling loop of its thread starts to sleep, and when that loop ends.
class SleepObserver {
 public:
  virtual ~SleepObserver() = default;
  virtual void on_sleep() = 0;
  virtual void on_wake() = 0;
};
extern constinit thread_local SleepObserver* sleep_observer;

/// Paces one polling loop: it spins briefly, then yields, then sleeps up to 1 ms at a time.
///
/// Each thread learns how long spinning pays. With more threads than cores it does not pay, and the
/// thread yields almost at once.
class Backoff {
 public:
  Backoff() = default;
  Backoff(const Backoff&) = delete;
  Backoff& operator=(const Backoff&) = delete;
  ~Backoff() {
    if (attempts_ != 0) learn();
  }

  /// Call it after each attempt that failed.
  void pause() {
    if (!pause_awake()) sleep();
  }

  /// As `pause`, for a loop that does its own sleeping. Returns false when it is time to sleep.
  [[nodiscard]] bool pause_awake() {
    if (attempts_++ >= detail::this_thread.spins) return yield();
    detail::relax();
    return true;
  }

  /// False once pauses enter the kernel, after which reading a clock or checking for errors is
  /// cheap.
  [[nodiscard]] bool spinning() const { return attempts_ <= detail::this_thread.spins; }
  [[nodiscard]] bool sleeping() const { return sleep_.count() != 0; }

 private:
  bool yield();
  void sleep();
  void learn() const;

  std::uint64_t attempts_ = 0;
  bool slow_yield_ = false;
  std::chrono::steady_clock::time_point first_yield_;
  std::chrono::microseconds sleep_{0};
};

}  // namespace farside::base
