#include "cli/launch/signals.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/signals.hpp"
#include "cli/command.hpp"
#include "farside/error.hpp"

namespace farside::cli {
namespace {

volatile std::sig_atomic_t signal_pipe = -1;
volatile std::sig_atomic_t end_requested = 0;
volatile std::sig_atomic_t forwarded_report_signal = 0;

/// A signal that ends the job interrupts one system call at most. These ticks interrupt the later
/// ones, such as a write of the last line to a pipe that nobody reads.
void tick(int /*signal*/) { alarm(1); }

void forward(int signal) {
  const int saved_errno = errno;
  const auto byte = static_cast<char>(signal);
  [[maybe_unused]] const ssize_t written = write(signal_pipe, &byte, 1);
  if (signal == SIGTSTP) {
    raise(SIGSTOP);
  } else if (signal != SIGCONT && signal != forwarded_report_signal) {
    if (end_requested == 0) alarm(1);
    end_requested = 1;
  }
  errno = saved_errno;
}

bool is_ignored(int signal) {
  struct sigaction action = {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void set_mask(int (*fill)(sigset_t*)) {
  sigset_t mask;
  fill(&mask);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
}

}  // namespace

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

int report_signal() try {
  return base::report_signal_from_environment().value_or(SIGUSR1);
} catch (const farside::UsageError& error) {
  throw UsageError(error.what());
}

int report_signal_of_nodes() {
  return base::environment("FARSIDE_REPORT_SIGNAL") ? report_signal() : SIGURG;
}

void block_signals() { set_mask(sigfillset); }

void forward_signals_to(const base::Descriptor& pipe) {
  signal_pipe = fcntl(pipe.get(), F_DUPFD_CLOEXEC, 0);
  fcntl(signal_pipe, F_SETFL, O_NONBLOCK);
  struct sigaction action = {};
  sigfillset(&action.sa_mask);
  action.sa_handler = tick;
  sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = forward;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT}) {
    const bool under_nohup = signal == SIGHUP && is_ignored(signal);
    if (!under_nohup) sigaction(signal, &action, nullptr);
  }
  forwarded_report_signal = report_signal();
  if (forwarded_report_signal != 0) sigaction(forwarded_report_signal, &action, nullptr);
  set_mask(sigemptyset);
}

bool interrupted() { return end_requested != 0; }

void reset_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_DFL);
  set_mask(sigemptyset);
}

}  // namespace farside::cli
