#pragma once

// The program's side of `farside check`, and what the two say to each other over a socket that the
// program inherits. Before any of its own code has run, the program says that it is ready, and
// waits.

#include <sys/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "check/guest/backend.hpp"
#include "farside/job.hpp"

namespace farside::runtime {

/// The Backend that replaces a real job under the checker, or null in a real run.
std::unique_ptr<checker::guest::Backend> join_checked(const JobOptions& options);

inline constexpr const char* kCheckVariable = "FARSIDE_CHECK_FD";

/// Tells the command which process to read, and where in its memory to start.
struct Ready {
  pid_t process = 0;
  Word interface = 0;  ///< The address of its `checker::Interface`.
  Word registers = 0;  ///< The address of the registers with which its main thread goes on.
};

std::string encode_ready(const Ready& ready);
/// Throws UsageError if another version of Farside has encoded it.
Ready decode_ready(std::string_view bytes);

/// The command's answer, in one byte.
enum class Reply : char {
  kPassed = 0,  ///< Exit with status 0.
  kFailed = 1,  ///< Exit with status 1.
  kRun,         ///< Run as usual, since the program makes no job.
  kDebug,       ///< Send a byte, receive a node's memory and registers, and stop in the debugger.
};

}  // namespace farside::runtime
