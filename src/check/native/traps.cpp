#include "check/native/traps.hpp"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <exception>
#include <fstream>
#include <string>

#include "check/native/fiber.hpp"
#include "farside/error.hpp"

namespace farside::checker {
namespace {

constexpr std::chrono::nanoseconds kTick = std::chrono::milliseconds(250);
constexpr std::size_t kHandlerStackBytes = 256 << 10;

std::mutex one_check;
bool is_rehearsal = false;
thread_local bool is_checking = false;

struct Watchdog {
  long patience = 0;  ///< In ticks.
  long silent = 0;
  std::uint64_t resumptions = 0;
} watchdog;

std::array<int, 6> trapped_signals() {
  return {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, Traps::watchdog_signal()};
}

/// True inside `std::terminate`, if a UsageError led there.
bool is_dying_of_misuse() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    return false;
  } catch (const UsageError&) {
    return true;
  } catch (...) {
    return false;
  }
}

void on_signal(int number) {
  if (is_rehearsal) _exit(1);
  Fiber* fiber = Fiber::running();
  if (number == Traps::watchdog_signal()) {
    const bool moved =
        std::exchange(watchdog.resumptions, Fiber::resumptions()) != Fiber::resumptions();
    watchdog.silent = moved || fiber == nullptr ? 0 : watchdog.silent + 1;
    if (watchdog.silent < watchdog.patience) return;
  }
  if (fiber != nullptr) fiber->drop(number);
  if (number == SIGABRT && !is_checking && is_dying_of_misuse()) {
    Traps::note_foreign_thread();
    syscall(SYS_exit, 0);  // only this thread, and without unwinding
  }
  std::signal(number, SIG_DFL);  // not the program's fault
  std::raise(number);
}

}  // namespace

Traps::Traps(std::optional<std::chrono::duration<double>> patience)
    : only_one_(one_check),
      handler_stack_(kHandlerStackBytes),
      has_watchdog_(patience.has_value()) {
  is_checking = true;
  foreign_thread = false;
  // A stack of its own, for a fiber that has overflowed its stack.
  const stack_t stack = {
      .ss_sp = handler_stack_.data(), .ss_flags = 0, .ss_size = kHandlerStackBytes};
  sigaltstack(&stack, &stack_before_);
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART;  // the handler need not return
  for (std::size_t index = 0; index < kSignals; ++index) {
    sigaction(trapped_signals()[index], &action, &actions_before_[index]);
  }
  if (patience) watchdog = {.patience = static_cast<long>(*patience / kTick) + 1};
  restart_watchdog();
}

void Traps::restart_watchdog() {
  if (!has_watchdog_) return;
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = watchdog_signal();
  event._sigev_un._tid = gettid();
  has_watchdog_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  const itimerspec period = {{0, kTick.count()}, {0, kTick.count()}};
  if (has_watchdog_) timer_settime(timer_, 0, &period, nullptr);
}

Traps::~Traps() {
  is_checking = false;
  if (has_watchdog_) timer_delete(timer_);
  for (std::size_t index = 0; index < kSignals; ++index) {
    sigaction(trapped_signals()[index], &actions_before_[index], nullptr);
  }
  sigaltstack(&stack_before_, nullptr);
}

bool rehearse_throw() {
  constexpr unsigned kMostSeconds = 2;
  const pid_t copy = fork();
  if (copy == 0) {
    is_rehearsal = true;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    std::signal(SIGALRM, SIG_DFL);
    alarm(kMostSeconds);
    return true;
  }
  int status = 0;  // without an answer, try it: a trap catches the worst
  if (copy > 0) TEMP_FAILURE_RETRY(waitpid(copy, &status, 0));
  return status == 0;
}

void end_rehearsed_throw() {
  if (is_rehearsal) _exit(0);
}

bool is_debugged() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "TracerPid:") return status >> word && word != "0";
  }
  return false;
}

}  // namespace farside::checker
