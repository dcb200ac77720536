// The options of `farside run`.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "cli/command.hpp"
#include "cli/launch/launch.hpp"
#include "cli/launch/processes.hpp"
#include "farside/job.hpp"

namespace farside::cli {
namespace {

constexpr const char* kRunFooter = R"(Example:
  farside run -n 4 ./stencil

Output is passed on a whole line at a time, and standard input goes to node 0.
Ctrl-C is forwarded to every node; a second Ctrl-C kills them.
SIGUSR1 makes every node print what its threads are waiting for.
Exit status: 0 every node succeeded, 1 a node failed, 2 bad usage or no such program.)";

Rank parse_size(const std::string& text) {
  Rank size = 0;
  const char* last = text.data() + text.size();
  if (std::from_chars(text.data(), last, size).ptr != last || size < 1 || size > kMaxLocalNodes) {
    throw UsageError(
        fmt::format("-n takes a number of nodes from 1 to {}, not '{}'", kMaxLocalNodes, text));
  }
  return size;
}

void check_fabric(const std::string& name) {
  const std::vector<std::string_view> names = fabric_names();
  if (name.empty() || std::ranges::find(names, name) != names.end()) return;
  throw UsageError(
      fmt::format("this build has no fabric '{}'; use one of: {}", name, fmt::join(names, ", ")));
}

class RunCommand final : public Command {
 public:
  Syntax syntax() override {
    const std::string size_help = fmt::format("Number of nodes, 1 to {}", kMaxLocalNodes);
    const std::string fabric_help = fmt::format("One of: {} (default: FARSIDE_FABRIC, else shm)",
                                                fmt::join(fabric_names(), ", "));
    return {.name = "run",
            .summary = "Start a job on this machine",
            .options = {{"-n,--nodes", &size_, size_help, "N", true},
                        {"--fabric", &fabric_, fabric_help, "F"},
                        {"--keep-going", &keep_going_, "Let the other nodes go on when one fails"}},
            .program = &command_,
            .footer = kRunFooter};
  }

  ExitStatus execute() override {
    const Rank size = parse_size(size_);
    check_fabric(fabric_);
    if (command_.empty()) throw UsageError("name a program, as in `farside run -n 2 ./program`");
    launch({size, fabric_, find_program(command_.front()), command_, keep_going_});
    return ExitStatus::kDone;
  }

 private:
  std::string size_;
  std::string fabric_;
  bool keep_going_ = false;
  std::vector<std::string> command_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace farside::cli
