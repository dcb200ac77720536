#include "cli/bench/run_self.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "cli/launch/pipe.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli::bench {
namespace {

[[noreturn]] void exec_child(std::vector<std::string>& command, const base::Descriptor& output) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(output.get(), STDOUT_FILENO);
  execv(argv.front(), argv.data());
  std::perror("farside: cannot start its own executable");
  _exit(static_cast<int>(ExitStatus::kFailed));
}

}  // namespace

std::string own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

ChildResult run_self(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), own_executable());
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the child's status would be lost.
  Pipe pipe = make_pipe();
  const pid_t child = fork();
  if (child < 0) base::throw_system_error("start a job");
  if (child == 0) exec_child(arguments, pipe.writer);
  pipe.writer = {};

  std::string output;
  fcntl(pipe.reader.get(), F_SETFL, 0);  // Block, and leave the CPUs to the nodes.
  while (read_some(pipe.reader, output) != Flow::kEnded) {
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) {
    throw std::runtime_error("the launcher was killed by " + signal_name(WTERMSIG(status)));
  }
  return {static_cast<ExitStatus>(WEXITSTATUS(status)), std::move(output)};
}

}  // namespace farside::cli::bench
