#include "core/live/reports/bell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <mutex>

#include "base/system.hpp"

namespace farside::core {
namespace {

struct Handling {
  std::atomic<std::uint32_t> arrivals = 0;
  int watches = 0;
  struct sigaction former = {};
};

constinit std::atomic<std::uint32_t> ring_count = 0;
constinit std::array<Handling, NSIG> handlings;
constinit std::mutex handlings_mutex;

Handling& handling_of(int signal) { return handlings[static_cast<std::size_t>(signal)]; }

void on_report_signal(int signal) {
  const int saved_errno = errno;
  ++handling_of(signal).arrivals;
  bell::ring();
  errno = saved_errno;
}

sighandler_t handler_of(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

}  // namespace

std::uint32_t bell::rings() { return ring_count; }

void bell::ring() {
  ++ring_count;
  syscall(SYS_futex, &ring_count, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void bell::listen(std::uint32_t heard, Deadline deadline) {
  const std::chrono::nanoseconds time = deadline.time_since_epoch();
  const timespec until = {time / std::chrono::seconds(1), (time % std::chrono::seconds(1)).count()};
  // This form takes a moment of the monotonic clock, rather than a duration.
  syscall(SYS_futex, &ring_count, FUTEX_WAIT_BITSET_PRIVATE, heard, &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

SignalWatch::SignalWatch(int signal) : signal_(signal), taken_(handling_of(signal).arrivals) {
  if (signal == 0) return;
  const std::scoped_lock lock(handlings_mutex);
  Handling& handling = handling_of(signal);
  struct sigaction action = {};
  action.sa_handler = on_report_signal;
  action.sa_flags = SA_RESTART;
  if (handling.watches == 0 && sigaction(signal, &action, &handling.former) != 0) {
    base::throw_system_error("handle the report signal");
  }
  ++handling.watches;
}

SignalWatch::~SignalWatch() {
  if (signal_ == 0) return;
  const std::scoped_lock lock(handlings_mutex);
  Handling& handling = handling_of(signal_);
  if (--handling.watches == 0 && handler_of(signal_) == on_report_signal) {
    sigaction(signal_, &handling.former, nullptr);
  }
}

bool SignalWatch::take() {
  const std::uint32_t arrivals = handling_of(signal_).arrivals;
  return std::exchange(taken_, arrivals) != arrivals;
}

bool program_handles(int signal) {
  const sighandler_t handler = handler_of(signal);
  return handler != SIG_DFL && handler != SIG_IGN && handler != on_report_signal;
}

}  // namespace farside::core
