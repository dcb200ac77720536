#include "cli/launch/keeper.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/launch/pipe.hpp"
#include "cli/launch/signals.hpp"
#include "cli/launch/verdict.hpp"

namespace farside::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Tools such as `timeout` signal a process and then its group. That is not a second Ctrl-C.
constexpr std::chrono::milliseconds kEchoWindow{50};

base::Descriptor watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  base::Descriptor events(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!events) base::throw_system_error("watch the nodes");
  return events;
}

class Keeper {
 public:
  Keeper(const Plan& plan, std::vector<Streams> streams)
      : keep_going_(plan.keep_going), verdict_(plan.size) {
    if (keep_going_) notices_ = std::move(streams.back().error);
    for (Rank rank = 0; rank < plan.size; ++rank) {
      processes_.start(plan, rank, streams[rank], status_.writer);
      streams[rank] = {};
    }
  }

  std::optional<std::string> watch(const base::Descriptor& signals) {
    while (!processes_.empty()) {
      wait_for_news(signals);
      std::string received;
      if (read_some(signals, received) == Flow::kEnded) return "the launcher was killed";
      for (const char signal : received) forward(signal);
      collect_news();
      if (keep_going_) announce_losses();
      escalate();
    }
    return keep_going_ ? verdict_.summary() : verdict_.failure();
  }

 private:
  enum class Phase { kRunning, kGrace, kSignalled, kKilled };

  void wait_for_news(const base::Descriptor& signals) const {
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
      verdict_.interrupted(signal);
      processes_.signal(signal);
      if (phase_ < Phase::kSignalled) enter(Phase::kSignalled, kInterruptGrace);
    } else if (signal == SIGINT && Clock::now() > *interrupted_at_ + kEchoWindow) {
      kill_nodes();
    }
  }

  void collect_news() {
    std::string unused;
    read_some(child_events_, unused);
    read_reports();
    while (const auto exit = processes_.reap()) {
      read_reports();
      verdict_.exited(exit->rank, exit->wait_status);
    }
  }

  void read_reports() {
    read_some(status_.reader, reports_);  // One read takes all that a pipe holds.
    for (std::size_t end = 0; (end = reports_.find('\n')) != std::string::npos;) {
      if (const auto status = membership::parse_status({reports_.data(), end}))
        verdict_.reported(*status);
      reports_.erase(0, end + 1);
    }
  }

  void announce_losses() {
    for (; announced_ < verdict_.losses().size(); ++announced_) {
      const std::string line = "farside: " + verdict_.losses()[announced_] + '\n';
      [[maybe_unused]] const ssize_t written = write(notices_.get(), line.data(), line.size());
    }
  }

  void escalate() {
    const bool doomed = verdict_.failure() && (!keep_going_ || verdict_.cannot_start());
    if (phase_ == Phase::kRunning && doomed) {
      enter(Phase::kGrace, kFailureGrace);
    } else if (phase_ == Phase::kGrace && !doomed) {
      phase_ = Phase::kRunning;
    } else if (phase_ == Phase::kGrace && Clock::now() >= deadline_) {
      verdict_.close();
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
  JobVerdict verdict_;
  Phase phase_ = Phase::kRunning;
  Clock::time_point deadline_;
  std::optional<Clock::time_point> interrupted_at_;
};

}  // namespace

std::optional<std::string> keep_job(const Plan& plan, std::vector<Streams> streams,
                                    const base::Descriptor& signals) {
  return Keeper(plan, std::move(streams)).watch(signals);
}

}  // namespace farside::cli
