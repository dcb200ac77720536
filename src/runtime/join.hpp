#pragma once

#include <functional>

#include "core/live/fabric_choice.hpp"
#include "farside/job.hpp"
#include "membership/rendezvous.hpp"

namespace farside::runtime {

/// A node that has met the others, and has not opened its fabric yet.
struct Joined {
  JobOptions options;         ///< Complete, with the chosen fabric.
  membership::Roster roster;  ///< `decode_card` reads its cards.
  core::FabricChoice fabric;
};

/// Meets the other nodes, however they were started, and agrees on a fabric with them. Calls
/// `on_rank` before it waits for any.
Joined join(JobOptions options, const std::function<void(Rank)>& on_rank = {});

}  // namespace farside::runtime
