#pragma once

// Pipes between the launcher and the processes that it starts.

#include <string>

#include "base/system.hpp"

namespace farside::cli {

/// Both ends close on exec. Reading never blocks.
struct Pipe {
  base::Descriptor reader;
  base::Descriptor writer;
};

/// Opens /dev/null as any standard stream that is closed, so that no pipe takes its number.
void open_standard_streams();

Pipe make_pipe();

/// Makes a pseudo-terminal, so that a program flushes each line as it would on the user's terminal.
/// Falls back to a plain pipe if there is none.
Pipe make_terminal_pipe();

enum class Flow { kData, kIdle, kEnded };

/// Appends what one read of `reader` yields to `text`.
Flow read_some(const base::Descriptor& reader, std::string& text);

}  // namespace farside::cli
