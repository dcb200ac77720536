#include "cli/check/supervise.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "cli/check/status_line.hpp"
#include "cli/check/subject.hpp"
#include "cli/check/tally.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// How long a program may go on after its time limit or a violation, to report and to tidy up.
constexpr Seconds kGrace(1.5);
constexpr int kTickMilliseconds = 20;

std::string progress_text(const CheckProgress& progress, Seconds elapsed) {
  if (elapsed < Seconds(0.5)) return {};
  const std::string total = progress.estimated_total > progress.executions
                                ? fmt::format(" of about {}", progress.estimated_total)
                                : "";
  return fmt::format("checking: {}{} executions, {:.0f} s", progress.executions, total,
                     elapsed.count());
}

class Supervisor {
 public:
  Supervisor(const Order& order, const base::Descriptor& signals)
      : order_(order), signals_(signals), tally_(order), subject_(order) {}

  CheckReport run() {
    while (!tally_.is_stopped()) {
      const std::optional<int> wait_status = subject_.reap();
      read_pipes();    // what it said before a signal counts
      read_signals();  // before its end is judged, since Ctrl-C reaches the program too
      if (wait_status) {
        tally_.ended(*wait_status);
        break;
      }
      watch_clock();
      poll(sources_.data(), sources_.size(), kTickMilliseconds);
    }
    return tally_.report();
  }

 private:
  /// Takes all that a pipe can hold, and no more, so that a flood does not stop the clock.
  static std::string drain(const base::Descriptor& pipe, pollfd& source) {
    constexpr std::size_t kEnough = std::size_t{1} << 20;
    std::string bytes;
    Flow flow = Flow::kData;
    while (flow == Flow::kData && bytes.size() < kEnough) flow = read_some(pipe, bytes);
    if (flow == Flow::kEnded) source.fd = -1;
    return bytes;
  }

  void read_pipes() {
    stream_ += drain(subject_.notices(), sources_[0]);
    const std::string output = drain(subject_.output(), sources_[1]);
    if (!tally_.has_violation()) tally_.hear(output);
    if (order_.is_replay()) std::fwrite(output.data(), 1, output.size(), stderr);
    while (const auto notice = runtime::take_notice(stream_)) tally_.note(*notice);
  }

  void read_signals() {
    for (const unsigned char signal : drain(signals_, sources_[2])) {
      const bool is_the_debuggers = signal == SIGINT && order_.is_debugging();
      if (signal == SIGTSTP || signal == SIGCONT || is_the_debuggers) continue;
      tally_.stop("interrupted by " + signal_name(signal));
    }
  }

  void watch_clock() {
    if (order_.is_debugging()) return;
    const Seconds elapsed = Clock::now() - start_;
    const std::optional<Seconds>& timeout = order_.options().timeout;
    if (timeout && elapsed > *timeout + kGrace) {
      tally_.stop(fmt::format("the time limit of {:g} s was reached{}", timeout->count(),
                              tally_.progress() ? "" : " outside farside::run"));
    }
    if (!tally_.has_violation()) last_clean_ = elapsed;
    if (elapsed > last_clean_ + kGrace) tally_.stop({});
    if (const auto& progress = tally_.progress(); progress && !order_.is_replay()) {
      line_.show(progress_text(*progress, elapsed));
    }
  }

  const Order& order_;
  const base::Descriptor& signals_;
  Tally tally_;
  Subject subject_;
  std::array<pollfd, 3> sources_ = {{{subject_.notices().get(), POLLIN, 0},
                                     {subject_.output().get(), POLLIN, 0},
                                     {signals_.get(), POLLIN, 0}}};
  std::string stream_;  ///< The start of a notice.
  StatusLine line_;
  Clock::time_point start_ = Clock::now();
  Seconds last_clean_ = {};  ///< When there was last no violation.
};

}  // namespace

CheckReport supervise(const Order& order) {
  open_standard_streams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  const Pipe signals = make_pipe();
  block_signals();
  Supervisor supervisor(order, signals.reader);
  forward_signals_to(signals.writer);
  return supervisor.run();
}

}  // namespace farside::cli
