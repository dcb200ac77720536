#pragma once

// The signals that the launcher catches, and passes on to the job.

#include <string>

#include "base/system.hpp"

namespace farside::cli {

/// Such as "SIGKILL".
std::string signal_name(int signal);

/// The signal that makes the nodes report their waits: FARSIDE_REPORT_SIGNAL, else SIGUSR1; 0 for
/// none. Throws UsageError.
int report_signal();

/// The signal that is forwarded to the nodes in its place: FARSIDE_REPORT_SIGNAL, else SIGURG,
/// which is harmless to a process that has not yet joined.
int report_signal_of_nodes();

/// Holds signals back until `forward_signals_to` or `reset_signals`, so that none is lost.
void block_signals();

/// From now on, each signal that is meant for the job is written to `pipe` as one byte, even while
/// this process is blocked on its output. After a signal that ends the job, no system call blocks
/// for more than a second.
void forward_signals_to(const base::Descriptor& pipe);

/// Whether a signal has asked the job to end.
bool interrupted();

/// Gives a node the signal state that a shell would: nothing blocked, and the default actions.
void reset_signals();

}  // namespace farside::cli
