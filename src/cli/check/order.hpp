#pragma once

#include <string>
#include <vector>

#include "farside/check.hpp"

namespace farside::cli {

/// A check to make.
struct Order {
  CheckOptions options;
  /// Which of the programs that a script runs, from 0, `options.replay` is for.
  std::uint64_t replayed_program = 0;
  std::string path;                  ///< The program's file.
  std::vector<std::string> command;  ///< Its argv.

  [[nodiscard]] bool is_replay() const { return !options.replay.empty(); }

  /// The program is a debugger, which gets the terminal and all the time that it wants.
  [[nodiscard]] bool is_debugging() const;
};

/// A token of the command's names the script's program too, unless that is the first.
std::string make_token(const std::string& replay, std::uint64_t program);
void read_token(const std::string& token, Order& order);

/// One line for a shell that replays `token` with the order's program and options.
std::string replay_command(const Order& order, const std::string& token);

}  // namespace farside::cli
