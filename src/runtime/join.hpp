#pragma once

// The start of a node, up to the point at which it opens its fabric.

#include <functional>

#include "core/live/fabric_choice.hpp"
#include "farside/job.hpp"
#include "membership/rendezvous.hpp"

namespace farside::runtime {

/// A node that is connected to the others, and has not opened its fabric yet.
struct Joined {
  JobOptions options;                    ///< Complete, with the chosen fabric.
  membership::JoinResult control_plane;  ///< `decode_node_info` reads its `node_infos`.
  core::FabricChoice fabric;
};

/// Connects to the other nodes, however they were started, and agrees on a fabric with them. Calls
/// `on_rank` before it waits for any.
Joined join(JobOptions options, const std::function<void(Rank)>& on_rank = {});

}  // namespace farside::runtime
