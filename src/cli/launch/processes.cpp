#include "cli/launch/processes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/system.hpp"
#include "cli/command.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/signals.hpp"
#include "membership/handshake.hpp"

namespace farside::cli {
namespace {

[[noreturn]] void refuse(const std::string& name, std::string_view why) {
  throw UsageError(fmt::format("cannot run '{}': {}", name, why));
}

bool is_executable(const std::string& path) {
  struct stat file = {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::string search_path(const std::string& name) {
  std::istringstream folders(base::environment("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = (folder.empty() ? "." : folder) + "/" + name;
    if (is_executable(path)) return path;
  }
  if (is_executable(name)) refuse(name, "no such program on PATH; write ./" + name);
  refuse(name, "no such program on PATH; check the name, or give its path");
}

/// How long to go on killing descendants. One that is stuck in the kernel is left to die later.
constexpr std::chrono::seconds kSweepLimit{10};

void set_variable(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

/// Sets up a forked child and executes the program. Returns only if it fails, with errno set.
void become_node(const LaunchPlan& plan, Rank rank, const Streams& streams, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) return;
  reset_signals();
  set_variable("FARSIDE_REPORT_SIGNAL", std::to_string(report_signal_of_nodes()));
  if (rank != 0 && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0) return;
  dup2(streams.output.get(), STDOUT_FILENO);
  dup2(streams.error.get(), STDERR_FILENO);

  std::vector<std::string> words = plan.command;
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execv(plan.path.c_str(), argv.data());
}

/// The children of this process. Unlike other descendants, their ids cannot pass to another process
/// until they are reaped.
std::set<pid_t> children() {
  siginfo_t unused = {};
  const auto exists = [&](idtype_t type, pid_t pid) {
    return waitid(type, pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
  };
  if (!exists(P_ALL, 0)) return {};
  std::set<pid_t> found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    if (pid > 0 && exists(P_PID, pid)) found.insert(pid);
  }
  return found;
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) return search_path(name);
  struct stat file = {};
  if (stat(name.c_str(), &file) != 0) {
    refuse(name, errno == EACCES ? "permission denied; check the folders on its path"
                                 : "no such program; check the path, or build it first");
  }
  if (S_ISDIR(file.st_mode)) refuse(name, "it is a folder; name a program");
  if (!is_executable(name)) refuse(name, "it is not executable; if it is a program, chmod +x it");
  return name;
}

void throw_exec_error(const std::string& path, int error) {
  if (error == ENOEXEC) {
    refuse(path, "it is not a program for this machine; rebuild it, or start a script with #!");
  }
  if (error == ENOENT) refuse(path, "its interpreter is missing; check its #! line");
  base::throw_system_error(fmt::format("start '{}'", path), error);
}

Descendants::Descendants() : spared_(children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

Descendants::~Descendants() {
  const auto deadline = std::chrono::steady_clock::now() + kSweepLimit;
  while (std::chrono::steady_clock::now() < deadline) {
    std::set<pid_t> remaining = children();
    for (const pid_t pid : spared_) remaining.erase(pid);
    if (remaining.empty()) return;
    for (const pid_t pid : remaining) kill(pid, SIGKILL);  // Their children become ours, in turn.
    usleep(1000);
    for (const pid_t pid : remaining) waitpid(pid, nullptr, WNOHANG);
  }
}

Processes::Processes()
    : job_name_(
          fmt::format("run-{:016x}{:016x}", membership::new_token(), membership::new_token())) {}

Processes::~Processes() { signal(SIGKILL); }

void Processes::start(const LaunchPlan& plan, Rank rank, const Streams& streams,
                      const base::Descriptor& status) {
  set_variable("FARSIDE_JOB", job_name_);
  set_variable("FARSIDE_RANK", std::to_string(rank));
  set_variable("FARSIDE_SIZE", std::to_string(plan.size));
  set_variable("FARSIDE_STATUS_FD", std::to_string(status.get()));
  if (!plan.fabric.empty()) set_variable("FARSIDE_FABRIC", plan.fabric);
  fcntl(status.get(), F_SETFD, 0);

  Pipe failure = make_pipe();  // A successful exec closes it unwritten.
  fcntl(failure.reader.get(), F_SETFL, 0);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) base::throw_system_error(fmt::format("start rank {}", rank));
  int error = 0;
  if (pid == 0) {
    become_node(plan, rank, streams, parent);
    error = errno;
    [[maybe_unused]] const ssize_t written = write(failure.writer.get(), &error, sizeof error);
    _exit(EXIT_FAILURE);
  }
  failure.writer = {};
  if (TEMP_FAILURE_RETRY(read(failure.reader.get(), &error, sizeof error)) > 0) {
    throw_exec_error(plan.path, error);
  }
  ranks_[pid] = rank;
}

void Processes::signal(int signal) const {
  for (const auto& [pid, rank] : ranks_) {
    if (kill(-pid, signal) != 0) kill(pid, signal);  // It may have left its group.
  }
}

std::optional<Processes::Exit> Processes::reap() {
  int wait_status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
    if (const auto node = ranks_.extract(pid)) return Exit{node.mapped(), wait_status};
  }
  return std::nullopt;
}

}  // namespace farside::cli
