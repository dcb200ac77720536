#pragma once

// Keeps signals away from the library's threads, and handles the one that asks for a wait report.

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/sleepers.hpp"
#include "base/threads.hpp"

namespace farside::base {

/// A thread that starts in this scope counts as the library's, and has all signals blocked.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  LibraryThreads library_threads_;
  sigset_t before_ = {};
};

/// The futex that threads which print wait reports sleep on. It is static, so that the signal
/// handler touches nothing that could be destroyed under it. Waking is async-signal-safe.
[[nodiscard]] Subscription subscribe_reporter();
void wake_reporters() noexcept;

/// While it lives, its signal wakes the threads that print wait reports. A signal's last watch
/// restores the former action, unless the program has set another. Signal 0 does nothing.
class SignalWatch {
 public:
  explicit SignalWatch(int signal);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// True if the signal has come since the last call.
  bool take();

 private:
  int signal_;
  std::uint32_t taken_;
};

/// True if a handler other than the library's takes `signal`.
bool program_handles(int signal);

/// Throws UsageError unless a handler may take `signal` and let the program go on. 0 passes.
void check_report_signal(int signal);

/// The signal that FARSIDE_REPORT_SIGNAL names, as "USR1", "SIGUSR1" or "10"; 0 means none. Throws
/// UsageError.
std::optional<int> report_signal_from_environment();

}  // namespace farside::base
