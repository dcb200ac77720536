#include "cli/launch/launch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/launch/failure_tracker.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/processes.hpp"
#include "cli/launch/relay.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Tools such as `timeout` signal a process and then its group. That is not a second Ctrl-C.
constexpr std::chrono::milliseconds kDuplicateSignalWindow{50};

base::Descriptor watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  base::Descriptor events(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!events) base::throw_system_error("watch the nodes");
  return events;
}

/// Starts the nodes and watches them to their end. It takes over this process's children and
/// SIGCHLD, and leaves no descendant behind.
class NodeSupervisor {
 public:
  /// `streams` has an entry for each node and, with `keep_going`, a last one for failure notices.
  NodeSupervisor(const LaunchPlan& plan, std::vector<Streams> streams)
      : keep_going_(plan.keep_going), failures_(plan.size) {
    if (keep_going_) notices_ = std::move(streams.back().error);
    for (Rank rank = 0; rank < plan.size; ++rank) {
      processes_.start(plan, rank, streams[rank], status_.writer);
      streams[rank] = {};
    }
  }

  /// Returns the first cause if the job failed. Each byte on `signals` is a signal for the job, and
  /// the job is killed when `signals` closes.
  std::optional<std::string> watch(const base::Descriptor& signals) {
    while (!processes_.empty()) {
      wait_for_event(signals);
      std::string received;
      if (read_some(signals, received) == Flow::kEnded) return "the launcher was killed";
      for (const char signal : received) forward(signal);
      collect_statuses();
      if (keep_going_) announce_losses();
      escalate();
    }
    return keep_going_ ? failures_.summary() : failures_.failure();
  }

 private:
  enum class Phase { kRunning, kGrace, kSignalled, kKilled };

  void wait_for_event(const base::Descriptor& signals) const {
    std::array<pollfd, 3> watched = {{{signals.get(), POLLIN, 0},
                                      {child_events_.get(), POLLIN, 0},
                                      {status_.reader.get(), POLLIN, 0}}};
    const bool timed = phase_ == Phase::kGrace || phase_ == Phase::kSignalled;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    poll(watched.data(), watched.size(), timed ? std::max(0, static_cast<int>(left.count())) : -1);
  }

  void forward(int signal) {
    if (signal == SIGTSTP || signal == SIGCONT) {
      processes_.signal(signal == SIGTSTP ? SIGSTOP : SIGCONT);
    } else if (signal == report_signal()) {
      processes_.signal(report_signal_of_nodes());
    } else if (!interrupted_at_) {
      interrupted_at_ = Clock::now();
      failures_.interrupted(signal);
      processes_.signal(signal);
      if (phase_ < Phase::kSignalled) enter(Phase::kSignalled, kInterruptGrace);
    } else if (signal == SIGINT && Clock::now() > *interrupted_at_ + kDuplicateSignalWindow) {
      kill_nodes();
    }
  }

  void collect_statuses() {
    std::string unused;
    read_some(child_events_, unused);
    read_reports();
    while (const auto exit = processes_.reap()) {
      read_reports();
      failures_.exited(exit->rank, exit->wait_status);
    }
  }

  void read_reports() {
    read_some(status_.reader, reports_);  // One read takes all that a pipe holds.
    for (std::size_t end = 0; (end = reports_.find('\n')) != std::string::npos;) {
      if (const auto status = membership::parse_status({reports_.data(), end}))
        failures_.reported(*status);
      reports_.erase(0, end + 1);
    }
  }

  void announce_losses() {
    for (; announced_ < failures_.losses().size(); ++announced_) {
      const std::string line = "farside: " + failures_.losses()[announced_] + '\n';
      [[maybe_unused]] const ssize_t written = write(notices_.get(), line.data(), line.size());
    }
  }

  /// Moves a failed job on from a period of grace to SIGTERM, and from there to SIGKILL.
  void escalate() {
    const bool must_end = failures_.failure() && (!keep_going_ || failures_.cannot_start());
    if (phase_ == Phase::kRunning && must_end) {
      enter(Phase::kGrace, kFailureGrace);
    } else if (phase_ == Phase::kGrace && !must_end) {
      phase_ = Phase::kRunning;
    } else if (phase_ == Phase::kGrace && Clock::now() >= deadline_) {
      failures_.close();
      processes_.signal(SIGTERM);
      enter(Phase::kSignalled, kTerminationGrace);
    } else if (phase_ == Phase::kSignalled && Clock::now() >= deadline_) {
      kill_nodes();
    }
  }

  void enter(Phase phase, Clock::duration length) {
    phase_ = phase;
    deadline_ = Clock::now() + length;
  }

  void kill_nodes() {
    processes_.signal(SIGKILL);
    phase_ = Phase::kKilled;
  }

  bool keep_going_;
  base::Descriptor notices_;
  std::size_t announced_ = 0;
  base::Descriptor child_events_ = watch_children();
  Pipe status_ = make_pipe();
  std::string reports_;
  Processes processes_;
  FailureTracker failures_;
  Phase phase_ = Phase::kRunning;
  Clock::time_point deadline_;
  std::optional<Clock::time_point> interrupted_at_;
};

/// Raises it to the hard limit, since the nodes need descriptors for their peers and memory too.
void raise_descriptor_limit(Rank size) {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto needed = 4 * static_cast<rlim_t>(size) + 32;
  if (limit.rlim_max < needed) {
    throw UsageError(fmt::format(
        "{} nodes need {} open files, and the limit is {}; raise `ulimit -Hn` or use fewer nodes",
        size, needed, limit.rlim_max));
  }
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<Streams> connect_streams(Rank size, Relay& relay) {
  std::vector<Streams> streams;
  for (Rank rank = 0; rank < size; ++rank) {
    Pipe output = isatty(STDOUT_FILENO) != 0 ? make_terminal_pipe() : make_pipe();
    Pipe error = make_pipe();
    relay.add(std::move(output.reader), STDOUT_FILENO);
    relay.add(std::move(error.reader), STDERR_FILENO);
    streams.push_back({std::move(output.writer), std::move(error.writer)});
  }
  return streams;
}

/// The supervisor must not block on its notices of failed nodes, or it would forward no signal.
/// Notices that overflow the pipe are lost, but the final summary still counts those nodes.
void never_block(const base::Descriptor& pipe) {
  constexpr int kBytes = 1 << 20;
  fcntl(pipe.get(), F_SETPIPE_SZ, kBytes);
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
}

[[noreturn]] void become_supervisor(const LaunchPlan& plan, std::vector<Streams> streams,
                                    const base::Descriptor& signals,
                                    const base::Descriptor& result) {
  const auto leave = [&](ExitStatus status, std::string_view cause) {
    [[maybe_unused]] const ssize_t written =
        write(result.get(), cause.data(), std::min<std::size_t>(cause.size(), PIPE_BUF));
    _exit(static_cast<int>(status));
  };
  setsid();
  prctl(PR_SET_NAME, "farside-keeper");
  try {
    const std::optional<std::string> cause =
        NodeSupervisor(plan, std::move(streams)).watch(signals);
    if (cause) leave(ExitStatus::kFailed, *cause);
  } catch (const UsageError& error) {
    leave(ExitStatus::kBadUsage, error.what());
  } catch (const std::exception& error) {
    leave(ExitStatus::kFailed, error.what());
  }
  _exit(static_cast<int>(ExitStatus::kDone));
}

/// Waits for the supervisor, and throws the cause if the job failed.
void conclude(pid_t supervisor, const base::Descriptor& result, Relay& relay) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(supervisor, &status, 0));
  std::string cause;
  read_some(result, cause);
  if (WIFSIGNALED(status)) cause = "farside-keeper was killed by " + signal_name(WTERMSIG(status));
  if (const auto lost = relay.failure()) cause = cause.empty() ? *lost : *lost + "; " + cause;
  if (cause.empty()) return;

  relay.prepare_last_line();
  if (WEXITSTATUS(status) == static_cast<int>(ExitStatus::kBadUsage)) throw UsageError(cause);
  throw std::runtime_error(cause);
}

}  // namespace

void launch(const LaunchPlan& plan) {
  open_standard_streams();
  raise_descriptor_limit(plan.size);
  report_signal();  // so that a bad one is refused before anything starts
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);

  std::optional<Relay> relay(std::in_place);
  std::vector<Streams> streams = connect_streams(plan.size + (plan.keep_going ? 1 : 0), *relay);
  if (plan.keep_going) never_block(streams.back().error);
  Pipe signals = make_pipe();
  Pipe result = make_pipe();
  block_signals();  // The supervisor keeps them blocked, and gets them through the pipe.
  const pid_t supervisor = fork();
  if (supervisor < 0) base::throw_system_error("start the job");
  if (supervisor == 0) {
    relay.reset();
    signals.writer = {};
    become_supervisor(plan, std::move(streams), signals.reader, result.writer);
  }
  forward_signals_to(signals.writer);
  streams.clear();
  result.writer = {};

  relay->copy_until(result.reader);
  conclude(supervisor, result.reader, *relay);
}

}  // namespace farside::cli
