#include "base/signals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstring>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::base {
namespace {

/// The others end or stop a job, report a fault, or belong to the C library.
bool can_report(int signal) {
  constexpr std::array kSpare = {SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGURG, SIGPWR};
  return signal == 0 || std::ranges::count(kSpare, signal) != 0 ||
         (signal >= SIGRTMIN && signal <= SIGRTMAX);
}

/// -1 if there is none.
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

}  // namespace farside::base
