#include "cli/check/programs.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/launch/program.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

constexpr int kTickMilliseconds = 5;
constexpr std::size_t kTailBytes = 400;

/// Under a number that a script's redirections do not use, if the limit on open files allows.
void pass_on(const base::Descriptor& socket) {
  constexpr int kHighNumber = 100;
  int copy = fcntl(socket.get(), F_DUPFD, kHighNumber);
  if (copy < 0) copy = dup(socket.get());
  setenv(runtime::kCheckVariable, std::to_string(copy).c_str(), 1);
}

void redirect_streams(const Order& order, int rank, const base::Descriptor& output) {
  if (order.is_debugging()) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return;
  }
  const base::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (rank != 0) dup2(nothing.get(), STDIN_FILENO);
  dup2(order.is_replay() ? output.get() : nothing.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
}

/// Returns only if it fails, with errno set.
void become_program(const Order& order, int rank, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return;
  reset_signals();
  setenv("FARSIDE_RANK", std::to_string(rank).c_str(), 1);
  setenv("FARSIDE_SIZE", std::to_string(order.options.nodes).c_str(), 1);
  setenv("LD_BIND_NOW", "1", 1);  // or the dynamic linker would be emulated, too
  std::vector<std::string> words = order.command;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execv(order.path.c_str(), argv.data());
}

}  // namespace

Programs::Programs(const Order& order) : shows_output_(order.is_replay()) {
  for (int rank = 0; rank < (order.is_debugging() ? 1 : order.options.nodes); ++rank)
    start(order, rank);
}

void Programs::start(const Order& order, int rank) {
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
    redirect_streams(order, rank, output_.writer);
    become_program(order, rank, parent);
    error = errno;
    [[maybe_unused]] const ssize_t written = write(failure.writer.get(), &error, sizeof error);
    _exit(EXIT_FAILURE);
  }
  failure.writer = {};
  if (TEMP_FAILURE_RETRY(read(failure.reader.get(), &error, sizeof error)) > 0) {
    throw_exec_error(order.path, error);
  }
  ranks_.push_back({child, std::move(ours), {}, {}});
}

void Programs::poll(const base::Descriptor& wake) {
  std::vector<pollfd> sources = {{wake.get(), POLLIN, 0}, {output_.reader.get(), POLLIN, 0}};
  for (const Rank& rank : ranks_) {
    if (!rank.offer && !rank.wait_status) sources.push_back({rank.socket.get(), POLLIN, 0});
  }
  ::poll(sources.data(), sources.size(), kTickMilliseconds);

  for (Rank& rank : ranks_) {
    int status = 0;
    if (!rank.wait_status && waitpid(rank.process, &status, WNOHANG) == rank.process)
      rank.wait_status = status;
    std::array<char, 256> bytes = {};
    const ssize_t size =
        rank.offer ? -1 : recv(rank.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size > 0)
      rank.offer = runtime::decode_offer({bytes.data(), static_cast<std::size_t>(size)});
    if (size == 0 && !rank.wait_status)
      usleep(200);  // it is about to end, or has closed its socket
  }
  std::string output;
  constexpr std::size_t kEnough = 1 << 20;  // so that a flood does not stop the clock
  while (output.size() < kEnough && read_some(output_.reader, output) == Flow::kData) {
  }
  if (shows_output_) std::fwrite(output.data(), 1, output.size(), stderr);
  tail_ += output;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailBytes));
}

void Programs::reply(runtime::Reply reply) {
  for (Rank& rank : ranks_) {
    if (std::exchange(rank.offer, {})) send(rank.socket.get(), &reply, sizeof reply, MSG_NOSIGNAL);
  }
}

}  // namespace farside::cli
