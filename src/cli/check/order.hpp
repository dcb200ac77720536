#pragma once

#include <string>
#include <vector>

#include "runtime/check_protocol.hpp"

namespace farside::cli {

/// A check to make.
struct Order {
  runtime::CheckRequest request;
  std::string path;                  ///< The program's file.
  std::vector<std::string> command;  ///< Its argv.

  [[nodiscard]] const CheckOptions& options() const { return request.options; }
  [[nodiscard]] bool is_replay() const { return !options().replay.empty(); }

  /// The program is a debugger, which gets the terminal and all the time that it wants.
  [[nodiscard]] bool is_debugging() const;
};

/// A token of the command's names the call of `run` too, unless that is the first.
std::string make_token(const std::string& replay, std::uint64_t run);
void read_token(const std::string& token, runtime::CheckRequest& request);

/// One line for a shell that replays `token` with the order's program and options.
std::string replay_command(const Order& order, const std::string& token);

}  // namespace farside::cli
