#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/budget.hpp"
#include "check/check_program.hpp"
#include "check/report_codec.hpp"
#include "cli/check/rank_processes.hpp"
#include "cli/check/request.hpp"
#include "cli/check/status_line.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using runtime::Reply;

std::string progress_text(const CheckProgress& progress, Seconds elapsed) {
  if (elapsed < Seconds(0.5)) return {};
  const std::string total = progress.estimated_total > progress.executions
                                ? fmt::format(" of about {}", progress.estimated_total)
                                : "";
  return fmt::format("checking: {}{} executions, {:.0f} s", progress.executions, total,
                     elapsed.count());
}

/// Adds the last line of `output` to the description of how a program ended.
std::string describe_exit(const std::string& end, std::string_view output) {
  output = output.substr(0, output.find_last_not_of('\n') + 1);
  output.remove_prefix(output.rfind('\n') + 1);
  return output.empty() ? end : fmt::format("{} after printing \"{}\"", end, output);
}

/// Checks each program that the command line starts, and makes one report of them all.
class Supervisor {
 public:
  Supervisor(const CheckRequest& request, const base::Descriptor& signals)
      : request_(request), signals_(signals), processes_(request) {}

  CheckReport run() {
    try {
      while (request_.is_debugging() || report_.verdict == Verdict::kVerified) {
        processes_.poll(signals_);
        watch_limits();
        const std::span<const RankProcesses::Rank> ranks = processes_.ranks();
        const auto is_stopped = [](const RankProcesses::Rank& it) {
          return it.ready || it.wait_status;
        };
        if (!std::ranges::all_of(ranks, is_stopped)) continue;
        if (std::ranges::none_of(ranks, [](const auto& it) { return it.ready.has_value(); }))
          return conclude();
        check_ready_programs();
      }
    } catch (const base::LimitReached& limit) {
      checker::cut_short(report_, limit.what());
    }
    return report_;
  }

 private:
  /// Throws LimitReached after a signal or the time limit, and again at each later call.
  void watch_limits() {
    std::string signals;
    read_some(signals_, signals);
    for (const unsigned char signal : signals) {
      const bool is_the_debuggers = signal == SIGINT && request_.is_debugging();
      if (signal != SIGTSTP && signal != SIGCONT && !is_the_debuggers) interrupt_ = signal;
    }
    if (interrupt_ != 0) throw base::LimitReached("interrupted by " + signal_name(interrupt_));
    const std::optional<Seconds>& timeout = request_.options.timeout;
    if (timeout && !request_.is_debugging() && Clock::now() - start_ > *timeout) {
      throw base::LimitReached(
          fmt::format("the time limit of {:g} s was reached", timeout->count()));
    }
  }

  /// Checks the programs that are waiting. A script may start one on some ranks only, but that one
  /// must then make no job.
  void check_ready_programs() {
    std::deque<checker::Process> processes;
    for (const RankProcesses::Rank& rank : processes_.ranks()) {
      if (!rank.ready) continue;
      const x86::Image image(rank.ready->process);
      processes.emplace_back(rank.ready->process,
                             image.read<checker::Interface>(rank.ready->interface),
                             image.read<x86::Registers>(rank.ready->registers));
    }
    checker::CheckedProgram program = {{}, &input_};
    for (std::size_t rank = 0; std::cmp_less(rank, request_.options.nodes); ++rank) {
      program.processes.push_back(&processes[rank % processes.size()]);
    }
    std::optional<checker::CheckedProgram::Dump> dump;
    if (request_.is_debugging()) program.on_violation = [&](const auto& state) { dump = state; };

    const bool is_replayed =
        request_.is_replay() && (checked_ == request_.replayed_program || request_.is_debugging());
    const CheckOptions options = options_for(is_replayed);
    auto [part, is_jobless] = checker::check_program(program, options);
    if (is_jobless && is_script()) return processes_.reply(Reply::kRun);
    if (is_jobless && !part.violation) refuse_without_job("exited with status 0");
    if (is_jobless && part.violation->exit_status) {
      refuse_without_job(
          describe_exit(fmt::format("exited with status {}", *part.violation->exit_status),
                        checker::sample_output(program, options)));
    }
    if (processes.size() < processes_.ranks().size()) {
      throw UsageError("only some ranks run a program that makes a job, and the others " +
                       describe_end());
    }
    if (std::ranges::any_of(processes, [](const auto& it) { return !it.image().is_alive(); })) {
      watch_limits();
      throw base::LimitReached("a process of the program was killed during the check");
    }

    if (part.violation) {
      part.violation->replay = make_token(part.violation->replay, checked_);
    }
    ++checked_;
    if (request_.is_debugging()) report_ = {};
    if (is_replayed || !request_.is_replay()) checker::merge(report_, std::move(part));
    if (dump) return show(processes.front().image(), *dump);
    processes_.reply(report_.violation ? Reply::kFailed : Reply::kPassed);
  }

  /// True for a script. It may rely on its programs that make no job, so those really run.
  [[nodiscard]] bool is_script() const {
    return checked_ > 0 ||
           std::ranges::none_of(processes_.ranks(), [](const RankProcesses::Rank& it) {
             return it.ready && it.ready->process == it.process;
           });
  }

  [[noreturn]] void refuse_without_job(std::string_view end) const {
    throw UsageError(fmt::format(
        "'{}' never called farside::run, or has an older Farside, so there is nothing to check: "
        "it {}",
        request_.command.front(), end));
  }

  /// A program before the one that is replayed is run only far enough to see if it makes a job.
  CheckOptions options_for(bool is_replayed) {
    CheckOptions options = request_.options;
    if (request_.is_replay() && !is_replayed) options.replay.clear(), options.samples = 1;
    options.on_progress = [this](const CheckProgress& progress) {
      watch_limits();
      if (!request_.is_replay()) line_.show(progress_text(progress, Clock::now() - start_));
    };
    return options;
  }

  /// Makes the process that the debugger watches look like the node at fault.
  void show(const x86::Image& image, checker::CheckedProgram::Dump dump) {
    const int socket = processes_.ranks().front().socket.get();
    processes_.reply(Reply::kDebug);
    char ready = 0;
    TEMP_FAILURE_RETRY(recv(socket, &ready, sizeof ready, 0));
    for (const auto& [address, value] : dump.words)
      image.write(address, std::as_bytes(std::span(&value, 1)));
    if (x86::Registers& registers = dump.registers; registers.rip == x86::kHypercallAddress) {
      registers.rip = image.read<Word>(
          std::exchange(registers[x86::kRsp], registers[x86::kRsp] + sizeof(Word)));
    }
    send(socket, &dump.registers, sizeof dump.registers, MSG_NOSIGNAL);
  }

  /// Gives the final report, once every rank's process has ended.
  CheckReport conclude() {
    if (request_.is_debugging()) {
      if (checked_ == 0) checker::cut_short(report_, "the debugger ended before the replay did");
    } else if (checked_ == 0) {
      refuse_without_job(describe_end());
    } else if (request_.is_replay()) {
      throw UsageError(
          fmt::format("this replay is for program {} of a script, which ran {}; use the command "
                      "line that it came from",
                      request_.replayed_program + 1, checked_));
    } else if (wait_status() != 0) {
      checker::cut_short(report_,
                         "the script failed after its programs were checked: it " + describe_end());
    }
    return report_;
  }

  /// The highest wait status of the processes that have ended.
  [[nodiscard]] int wait_status() const {
    int worst = 0;
    for (const RankProcesses::Rank& rank : processes_.ranks())
      worst = std::max(worst, rank.wait_status.value_or(0));
    return worst;
  }

  [[nodiscard]] std::string describe_end() const {
    const int status = wait_status();
    std::string end = WIFSIGNALED(status)
                          ? "was killed by " + signal_name(WTERMSIG(status))
                          : fmt::format("exited with status {}", WEXITSTATUS(status));
    return status == 0 ? end : describe_exit(end, processes_.error_tail());
  }

  const CheckRequest& request_;
  const base::Descriptor& signals_;
  RankProcesses processes_;
  checker::StandardInput input_;
  CheckReport report_;
  std::uint64_t checked_ = 0;  ///< Programs that made a job.
  int interrupt_ = 0;
  StatusLine line_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

CheckReport supervise(const CheckRequest& request) {
  open_standard_streams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  const Pipe signals = make_pipe();
  block_signals();
  Supervisor supervisor(request, signals.reader);
  forward_signals_to(signals.writer);
  return supervisor.run();
}

}  // namespace farside::cli
