#pragma once

#include <set>

#include "base/budget.hpp"
#include "model/machines/steps.hpp"

namespace farside::model::machines {

/// Offers the steps of the thread's queue pair to `peer`. True as soon as an offer says so.
using NicSteps = bool (*)(Steps& steps, Rank peer);

/// Visits every state of the machine that has these NICs, and returns those in which a run ends.
std::set<FinalState> explore(const Script& script, NicSteps nic_steps, base::Budget& budget);

}  // namespace farside::model::machines
