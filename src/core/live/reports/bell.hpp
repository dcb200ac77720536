#pragma once

// How a signal handler wakes the threads that report. There is one bell for the whole process, so
// the handler touches nothing that could be destroyed under it.

#include <cstdint>

#include "farside/types.hpp"

namespace farside::core {

namespace bell {

/// How often it has rung.
std::uint32_t rings();

/// Async-signal-safe.
void ring();

/// Sleeps while `rings()` is `heard`, until `deadline` at the latest. May return early.
void listen(std::uint32_t heard, Deadline deadline);

}  // namespace bell

/// While any lives, its signal rings the bell. The last one puts the former action back, unless the
/// program has set another since. Signal 0 does nothing.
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

}  // namespace farside::core
