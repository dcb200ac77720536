#include "support/command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace farside::testing {
namespace {

base::Descriptor memory_file(const std::string& text = {}) {
  base::Descriptor file(memfd_create("subprocess", MFD_CLOEXEC));
  if (!file || pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    base::throw_system_error("make a file in memory");
  }
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string contents(const base::Descriptor& file) {
  return read_file("/proc/self/fd/" + std::to_string(file.get()));
}

}  // namespace

Subprocess::Subprocess(Words command, const std::string& input)
    : out_(memory_file()), err_(memory_file()) {
  const base::Descriptor in = memory_file(input);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_.get(), STDERR_FILENO);

  sigset_t every_signal;
  sigfillset(&every_signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &every_signal);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  const int error = posix_spawnp(&pid_, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) base::throw_system_error("start " + command[0], error);
}

Subprocess::~Subprocess() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Words Subprocess::await_lines(std::size_t count) const {
  std::string text;
  const auto enough = [&] {
    text = contents(out_);
    return static_cast<std::size_t>(std::ranges::count(text, '\n')) >= count;
  };
  if (!comes_true(enough)) throw std::runtime_error("too few lines:\n" + text + contents(err_));
  return lines_of(text);
}

Outcome Subprocess::finish() {
  int status = 0;
  if (!comes_true([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) {
    throw std::runtime_error("the process did not end:\n" + contents(out_) + contents(err_));
  }
  pid_ = 0;
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), contents(out_),
          contents(err_)};
}

Outcome run_command(Words command, const std::string& input) {
  return Subprocess(std::move(command), input).finish();
}

Outcome run_farside(Words arguments, const std::string& input) {
  arguments.insert(arguments.begin(), FARSIDE_COMMAND);
  return run_command(std::move(arguments), input);
}

bool comes_true(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kProcessPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    usleep(2000);
  }
  return true;
}

char process_state(pid_t pid) {
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  const char state = stat.empty() ? 'X' : stat[stat.rfind(')') + 2];
  return state == 'Z' ? 'X' : state;
}

std::ptrdiff_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

Words lines_of(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out << "stderr:\n"
                << outcome.err;
}

}  // namespace farside::testing
