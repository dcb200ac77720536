// What `farside check` and a program that it starts say to each other, over a socket that the
// program inherits. Before any of its own code has run, the program offers its memory, and waits.

#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "farside/types.hpp"

namespace farside::runtime {

inline constexpr const char* kCheckVariable = "FARSIDE_CHECK_FD";

struct Offer {
  pid_t process = 0;
  // Addresses in it.
  Word interface = 0;
  Word registers = 0;  ///< Those with which its main thread goes on.
};

std::string encode_offer(const Offer& offer);
/// Throws UsageError if another version of Farside has encoded it.
Offer decode_offer(std::string_view bytes);

/// The command's answer, in one byte.
enum class Reply : char {
  kPassed = 0,  ///< Exit with that status, as for the next.
  kFailed = 1,
  kRun,   ///< It makes no job, so it runs as usual.
  kShow,  ///< Answer with a byte, take a node's memory, read registers, and stop in the debugger.
};

}  // namespace farside::runtime
