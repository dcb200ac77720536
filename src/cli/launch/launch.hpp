#pragma once

// `farside run`: starts the nodes of a job on this machine, and sees them to their end.

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "farside/types.hpp"

namespace farside::cli {

inline constexpr Rank kMaxLocalNodes = 1024;

/// A longer line of output is passed on in pieces.
inline constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;

/// The time from the first failure until SIGTERM, and from then until SIGKILL.
inline constexpr std::chrono::seconds kFailureGrace{1};
inline constexpr std::chrono::seconds kTerminationGrace{2};

/// The time from a forwarded signal until SIGKILL.
inline constexpr std::chrono::seconds kInterruptGrace{10};

/// A job to start on this machine.
struct LaunchPlan {
  Rank size = 0;
  std::string fabric;                ///< Empty leaves the choice to the environment.
  std::string path;                  ///< The program's file.
  std::vector<std::string> command;  ///< Its argv.
  bool keep_going = false;           ///< A node that fails does not end the others.
};

/// Runs the job to its end. Throws its first cause if it fails, and UsageError if it cannot start.
/// Call it once, from a process with one thread.
///
/// Two processes share the work. This one copies output, and may block on a slow reader or be
/// killed. Its child, the supervisor (`farside-keeper` in a process list), starts and ends the
/// nodes from a session of its own, so that a terminal's signals reach them only once, and so that
/// it outlives this process to clean up. The nodes therefore cannot open /dev/tty. If the
/// supervisor itself is killed, the nodes die with it, but what they started does not.
void launch(const LaunchPlan& plan);

}  // namespace farside::cli
