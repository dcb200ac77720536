#include "cli/check/subject.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cli/launch/pipe.hpp"
#include "cli/launch/program.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {
namespace {

base::Descriptor sealed_file(std::string_view bytes) {
  base::Descriptor file(memfd_create("farside-check", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes) ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
    base::throw_system_error("write the request for the program");
  }
  return file;
}

/// Under a number that a script's redirections do not use, if the limit on open files allows.
void bequeath(const char* variable, const base::Descriptor& file) {
  constexpr int kHighNumber = 100;
  int copy = fcntl(file.get(), F_DUPFD, kHighNumber);
  if (copy < 0) copy = dup(file.get());
  setenv(variable, std::to_string(copy).c_str(), 1);
}

void redirect_streams(const Order& order, const base::Descriptor& output) {
  if (order.is_debugging()) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return;
  }
  const base::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(nothing.get(), STDIN_FILENO);
  dup2(order.is_replay() ? output.get() : nothing.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
}

/// Returns only if it fails, with errno set.
void become_program(const Order& order, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return;
  reset_signals();
  std::vector<std::string> words = order.command;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execv(order.path.c_str(), argv.data());
}

}  // namespace

Subject::Subject(const Order& order) {
  const base::Descriptor request = sealed_file(runtime::encode_request(order.request));
  Pipe notices = make_pipe();
  Pipe output = order.is_replay() ? make_terminal_pipe() : make_pipe();  // a crash loses no line
  Pipe failure = make_pipe();  // A successful exec closes it unwritten.
  fcntl(failure.reader.get(), F_SETFL, 0);

  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) base::throw_system_error("start the program");
  int error = 0;
  if (pid_ == 0) {
    bequeath(runtime::kRequestVariable, request);
    bequeath(runtime::kNoticeVariable, notices.writer);
    redirect_streams(order, output.writer);
    become_program(order, parent);
    error = errno;
    [[maybe_unused]] const ssize_t written = write(failure.writer.get(), &error, sizeof error);
    _exit(EXIT_FAILURE);
  }
  failure.writer = {};
  if (TEMP_FAILURE_RETRY(read(failure.reader.get(), &error, sizeof error)) > 0) {
    throw_exec_error(order.path, error);
  }
  notices_ = std::move(notices.reader);
  output_ = std::move(output.reader);
}

std::optional<int> Subject::reap() const {
  int wait_status = 0;
  if (waitpid(pid_, &wait_status, WNOHANG) != pid_) return std::nullopt;
  return wait_status;
}

}  // namespace farside::cli
