#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "base/sleepers.hpp"
#include "base/threads.hpp"

namespace farside::base {

/// Signals are for the application's threads: one started in this scope takes none.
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

/// What the threads that print wait reports sleep on. There is one for the whole process, so that
/// the signal handler touches nothing that could be destroyed under it. Waking is
/// async-signal-safe.
[[nodiscard]] Subscription subscribe_reporter();
void wake_reporters() noexcept;

/// While any lives, its signal wakes the reporters. The last one puts the former action back,
/// unless the program has set another since. Signal 0 does nothing.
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
