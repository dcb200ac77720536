#include "cli/launch/launch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "cli/command.hpp"
#include "cli/launch/keeper.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/relay.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

/// All the way up, since the nodes need descriptors for their peers and their memory too.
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

/// For the keeper's notices of failed nodes. If stalled output held it up, it would pass on no
/// signal. Notices beyond the pipe's size are lost, and the last line still counts those nodes.
void never_block(const base::Descriptor& pipe) {
  constexpr int kBytes = 1 << 20;
  fcntl(pipe.get(), F_SETPIPE_SZ, kBytes);
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
}

[[noreturn]] void become_keeper(const Plan& plan, std::vector<Streams> streams,
                                const base::Descriptor& signals, const base::Descriptor& result) {
  const auto leave = [&](ExitStatus status, std::string_view cause) {
    [[maybe_unused]] const ssize_t written =
        write(result.get(), cause.data(), std::min<std::size_t>(cause.size(), PIPE_BUF));
    _exit(static_cast<int>(status));
  };
  setsid();
  prctl(PR_SET_NAME, "farside-keeper");
  try {
    const std::optional<std::string> cause = keep_job(plan, std::move(streams), signals);
    if (cause) leave(ExitStatus::kFailed, *cause);
  } catch (const UsageError& error) {
    leave(ExitStatus::kBadUsage, error.what());
  } catch (const std::exception& error) {
    leave(ExitStatus::kFailed, error.what());
  }
  _exit(static_cast<int>(ExitStatus::kDone));
}

void conclude(pid_t keeper, const base::Descriptor& result, Relay& relay) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(keeper, &status, 0));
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

void launch(const Plan& plan) {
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
  block_signals();  // For good in the keeper, which hears of them through the pipe.
  const pid_t keeper = fork();
  if (keeper < 0) base::throw_system_error("start the job");
  if (keeper == 0) {
    relay.reset();
    signals.writer = {};
    become_keeper(plan, std::move(streams), signals.reader, result.writer);
  }
  forward_signals_to(signals.writer);
  streams.clear();
  result.writer = {};

  relay->copy_until(result.reader);
  conclude(keeper, result.reader, *relay);
}

}  // namespace farside::cli
