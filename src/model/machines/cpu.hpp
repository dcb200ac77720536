#pragma once

// The CPU's steps, which both machines have.

#include <vector>

#include "model/machines/steps.hpp"

namespace farside::model::machines {

/// Offers the thread's next statement and its store buffer's oldest entry.
bool offer_cpu_steps(Steps& steps);

/// The nodes that a thread has queue pairs to.
std::vector<Rank> peers_of(const Script& script, const Script::Thread& thread);

/// False if no put on the thread's queue pair to `peer` has still to read, now or in a later
/// statement.
bool has_put_to_read(const Steps& steps, Rank peer);

}  // namespace farside::model::machines
