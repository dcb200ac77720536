#include "cli/check/rank_processes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/launch/processes.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

constexpr int kTickMilliseconds = 5;
constexpr std::size_t kTailBytes = 400;

/// Passes the socket on under a number that a script's redirections do not use, if the limit on
/// open files allows one.
void pass_on(const base::Descriptor& socket) {
  constexpr int kHighNumber = 100;
  int copy = fcntl(socket.get(), F_DUPFD, kHighNumber);
  if (copy < 0) copy = dup(socket.get());
  setenv(runtime::kCheckVariable, std::to_string(copy).c_str(), 1);
}

void redirect_streams(const CheckRequest& request, int rank, const base::Descriptor& output) {
  if (request.is_debugging()) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return;
  }
  const base::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (rank != 0) dup2(nothing.get(), STDIN_FILENO);
  dup2(request.is_replay() ? output.get() : nothing.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
}

/// Returns only if it fails, with errno set.
void become_program(const CheckRequest& request, int rank, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return;
  reset_signals();
  setenv("FARSIDE_RANK", std::to_string(rank).c_str(), 1);
  setenv("FARSIDE_SIZE", std::to_string(request.options.nodes).c_str(), 1);
  setenv("LD_BIND_NOW", "1", 1);  // or the dynamic linker would be emulated, too
  std::vector<std::string> words = request.command;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execv(request.path.c_str(), argv.data());
}

}  // namespace

RankProcesses::RankProcesses(const CheckRequest& request) : shows_output_(request.is_replay()) {
  for (int rank = 0; rank < (request.is_debugging() ? 1 : request.options.nodes); ++rank)
    start(request, rank);
}

void RankProcesses::start(const CheckRequest& request, int rank) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    base::throw_system_error("make a socket for the program");
  }
  base::Descriptor ours(ends[0]);
  const base::Descriptor theirs(ends[1]);
  Pipe failure = make_pipe();  // A successful exec closes it unwritten.
  fcntl(failure.reader.get(), F_SETFL, 0);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) base::throw_system_error("start the program");
  int error = 0;
  if (child == 0) {
    pass_on(theirs);
    redirect_streams(request, rank, output_.writer);
    become_program(request, rank, parent);
    error = errno;
    [[maybe_unused]] const ssize_t written = write(failure.writer.get(), &error, sizeof error);
    _exit(EXIT_FAILURE);
  }
  failure.writer = {};
  if (TEMP_FAILURE_RETRY(read(failure.reader.get(), &error, sizeof error)) > 0) {
    throw_exec_error(request.path, error);
  }
  ranks_.push_back({child, std::move(ours), {}, {}});
}

void RankProcesses::poll(const base::Descriptor& wake) {
  std::vector<pollfd> sources = {{wake.get(), POLLIN, 0}, {output_.reader.get(), POLLIN, 0}};
  for (const Rank& rank : ranks_) {
    if (!rank.ready && !rank.wait_status) sources.push_back({rank.socket.get(), POLLIN, 0});
  }
  ::poll(sources.data(), sources.size(), kTickMilliseconds);

  for (Rank& rank : ranks_) {
    int status = 0;
    if (!rank.wait_status && waitpid(rank.process, &status, WNOHANG) == rank.process)
      rank.wait_status = status;
    std::array<char, 256> bytes = {};
    const ssize_t size =
        rank.ready ? -1 : recv(rank.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size > 0)
      rank.ready = runtime::decode_ready({bytes.data(), static_cast<std::size_t>(size)});
    if (size == 0 && !rank.wait_status)
      usleep(200);  // it is about to end, or has closed its socket
  }
  std::string output;
  constexpr std::size_t kEnough = 1 << 20;  // so that a flood of output cannot delay the time limit
  while (output.size() < kEnough && read_some(output_.reader, output) == Flow::kData) {
  }
  if (shows_output_) std::fwrite(output.data(), 1, output.size(), stderr);
  tail_ += output;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailBytes));
}

void RankProcesses::reply(runtime::Reply reply) {
  for (Rank& rank : ranks_) {
    if (std::exchange(rank.ready, {})) send(rank.socket.get(), &reply, sizeof reply, MSG_NOSIGNAL);
  }
}

}  // namespace farside::cli
