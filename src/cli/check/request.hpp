#pragma once

// The parts of `farside check`: reading the request, running it, and printing the report.

#include <string>
#include <vector>

#include "farside/check.hpp"

namespace farside::cli {

/// What the command line asks to check.
struct CheckRequest {
  CheckOptions options;
  /// A script may run several programs. `options.replay` is for the one with this index.
  std::uint64_t replayed_program = 0;
  std::string path;                  ///< The program's file.
  std::vector<std::string> command;  ///< Its argv.

  [[nodiscard]] bool is_replay() const { return !options.replay.empty(); }

  /// The program is a debugger, which gets the terminal and all the time that it wants.
  [[nodiscard]] bool is_debugging() const;
};

/// Makes the token for `--replay`: the checker's own token and, for any but a script's first
/// program, a dot and the program's number. `read_token` takes one apart.
std::string make_token(const std::string& replay, std::uint64_t program);
void read_token(const std::string& token, CheckRequest& request);

/// One line for a shell that replays `token` with the request's program and options.
std::string replay_command(const CheckRequest& request, const std::string& token);

/// Runs the program to its end, its time limit or a signal, and leaves no process behind. Takes
/// over this process's children and signals. Throws UsageError if there is nothing to check.
CheckReport supervise(const CheckRequest& request);

/// The report for a person.
std::string report_text(const CheckRequest& request, const CheckReport& report);

/// The report as one JSON object, whatever bytes it holds.
std::string report_json(const CheckRequest& request, const CheckReport& report);

}  // namespace farside::cli
