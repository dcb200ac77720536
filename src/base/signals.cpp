#include "base/signals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <cstring>
#include <mutex>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::base {
namespace {

/// Other signals end or stop a job, report a fault, or belong to the C library.
bool can_report(int signal) {
  constexpr std::array kSpare = {SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGURG, SIGPWR};
  return signal == 0 || std::ranges::count(kSpare, signal) != 0 ||
         (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

/// The signal with that name or number, or -1 if there is none.
int signal_named(std::string_view name) {
  int number = -1;
  if (std::from_chars(name.begin(), name.end(), number).ptr == name.end()) return number;
  if (name.starts_with("SIG")) name.remove_prefix(3);
  for (int signal = 1; signal < SIGRTMIN; ++signal) {
    const char* known = sigabbrev_np(signal);
    if (known != nullptr && name == known) return signal;
  }
  return -1;
}

[[noreturn]] void throw_bad_signal(std::string_view what) {
  throw UsageError(
      fmt::format("{}; use USR1, USR2, HUP, QUIT, URG, PWR, a number from {} to {}, or 0 for none",
                  what, SIGRTMIN, SIGRTMAX));
}

struct SignalState {
  std::atomic<std::uint32_t> arrivals = 0;
  int watches = 0;
  struct sigaction former = {};
};

constinit detail::Sleepers reporters;
constinit std::array<SignalState, NSIG> signal_states;
constinit std::mutex signal_states_mutex;

SignalState& state_of(int signal) { return signal_states[static_cast<std::size_t>(signal)]; }

void on_report_signal(int signal) {
  const int saved_errno = errno;
  ++state_of(signal).arrivals;
  wake_reporters();
  errno = saved_errno;
}

sighandler_t handler_of(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

}  // namespace

void check_report_signal(int signal) {
  if (!can_report(signal)) throw_bad_signal(fmt::format("report_signal is {}", signal));
}

std::optional<int> report_signal_from_environment() {
  const std::optional<std::string> name = environment("FARSIDE_REPORT_SIGNAL");
  if (!name) return std::nullopt;
  const int signal = signal_named(*name);
  if (!can_report(signal)) throw_bad_signal(fmt::format("FARSIDE_REPORT_SIGNAL is \"{}\"", *name));
  return signal;
}

Subscription subscribe_reporter() { return {reporters, reporters.for_any_write}; }

void wake_reporters() noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // orders earlier stores before `wake`
  wake(reporters.for_any_write);
}

SignalWatch::SignalWatch(int signal) : signal_(signal), taken_(state_of(signal).arrivals) {
  if (signal == 0) return;
  const std::scoped_lock lock(signal_states_mutex);
  SignalState& state = state_of(signal);
  struct sigaction action = {};
  action.sa_handler = on_report_signal;
  action.sa_flags = SA_RESTART;
  if (state.watches == 0 && sigaction(signal, &action, &state.former) != 0) {
    throw_system_error("handle the report signal");
  }
  ++state.watches;
}

SignalWatch::~SignalWatch() {
  if (signal_ == 0) return;
  const std::scoped_lock lock(signal_states_mutex);
  SignalState& state = state_of(signal_);
  if (--state.watches == 0 && handler_of(signal_) == on_report_signal) {
    sigaction(signal_, &state.former, nullptr);
  }
}

bool SignalWatch::take() {
  const std::uint32_t arrivals = state_of(signal_).arrivals;
  return std::exchange(taken_, arrivals) != arrivals;
}

bool program_handles(int signal) {
  const sighandler_t handler = handler_of(signal);
  return handler != SIG_DFL && handler != SIG_IGN && handler != on_report_signal;
}

}  // namespace farside::base
