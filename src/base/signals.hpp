#pragma once

#include <csignal>
#include <optional>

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

/// Throws UsageError unless a handler may take `signal` and let the program go on. 0 passes.
void check_report_signal(int signal);

/// The signal that FARSIDE_REPORT_SIGNAL names, as "USR1", "SIGUSR1" or "10"; 0 means none. Throws
/// UsageError.
std::optional<int> report_signal_from_environment();

}  // namespace farside::base
