#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "farside/types.hpp"

namespace farside::cli {

inline constexpr Rank kMaxLocalNodes = 1024;

/// A longer line of output is passed on in pieces.
inline constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

/// From the first failure until SIGTERM, and from then until SIGKILL.
inline constexpr std::chrono::seconds kFailureGrace{1};
inline constexpr std::chrono::seconds kTerminationGrace{2};

/// From a forwarded signal until SIGKILL.
inline constexpr std::chrono::seconds kInterruptGrace{10};

/// A job to start on this machine.
struct Plan {
  Rank size = 0;
  std::string fabric;                ///< Empty leaves the choice to the environment.
  std::string path;                  ///< The program's file.
  std::vector<std::string> command;  ///< Its argv.
  bool keep_going = false;           ///< A node that fails does not end the others.
};

}  // namespace farside::cli
