#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <ctime>
#include <mutex>

#include "base/system.hpp"

namespace farside::checker {

/// While it lives, a fiber of this thread that crashes, or that runs for too long without calling
/// the library, is dropped instead of taking the process with it. One exists in a process at a
/// time.
class Traps {
 public:
  /// No `patience` means no watchdog, as under a debugger.
  explicit Traps(std::optional<std::chrono::duration<double>> patience);
  Traps(const Traps&) = delete;
  Traps& operator=(const Traps&) = delete;
  ~Traps();

  /// What `Fiber::dropped_by` says of a fiber that ran for too long.
  static int watchdog_signal() { return SIGRTMIN + 3; }

  /// A thread that the program started itself has called the library. If the UsageError that it
  /// gets is not caught, that thread ends and the process lives.
  static void note_foreign_thread() { foreign_thread = true; }
  [[nodiscard]] static bool saw_foreign_thread() {
    return foreign_thread.load(std::memory_order_relaxed);
  }

  /// In a forked copy, which inherits no timer.
  void restart_watchdog();

 private:
  static constexpr std::size_t kSignals = 6;

  static inline std::atomic<bool> foreign_thread = false;

  std::unique_lock<std::mutex> only_one_;
  base::Mapping handler_stack_;
  stack_t stack_before_ = {};
  std::array<struct sigaction, kSignals> actions_before_ = {};
  bool has_watchdog_;
  timer_t timer_ = {};
};

/// On a fiber: true if an exception thrown here would not end in `std::terminate`, as it would
/// inside a destructor or a `noexcept` function. No compiler says so, so a forked copy tries it: in
/// the copy this returns true, and the copy must call `end_rehearsed_throw` once the exception is
/// caught.
bool rehearse_throw();
void end_rehearsed_throw();

/// True if a debugger is attached to this process.
bool is_debugged();

}  // namespace farside::checker
