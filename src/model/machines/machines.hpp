#pragma once

// The model's two operational forms. Neither shares code with the execution graphs, and they share
// no NIC step with each other, so each checks the others. docs/memory-model.md outlines them.

#include <set>

#include "base/budget.hpp"
#include "model/script.hpp"

namespace farside::model {

/// The final states of all runs on the simple machine, in which a queue pair is one pipe. A run in
/// which an assume or an await fails, or a poll can never finish, has none.
/// Throws base::LimitReached.
std::set<FinalState> explore_simple(const Script& script, base::Budget& budget);

/// The same for the concrete machine, in which a queue pair is four FIFOs.
std::set<FinalState> explore_concrete(const Script& script, base::Budget& budget);

}  // namespace farside::model
