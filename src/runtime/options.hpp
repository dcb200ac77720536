#pragma once

// A node's options: what the program gave, completed from the environment and the launcher.

#include "farside/job.hpp"
#include "membership/rendezvous.hpp"

namespace farside::runtime {

/// Whether this process was started as a node: by `farside run`, mpirun or srun, or by hand.
bool was_launched();

/// The rank that this node is likely to get, for the message of an error that keeps it from
/// joining.
Rank presumed_rank(const JobOptions& options);

/// Takes the rank and size from mpirun or srun, unless the options or the FARSIDE_ variables give
/// either. Returns whether the nodes are to find each other through PMIx. Throws UsageError if a
/// launcher started several processes and they have no way to find each other.
bool take_rank_from_launcher(JobOptions& options);

/// Fills in what is unset from the environment, and checks the whole. Throws UsageError.
JobOptions complete(JobOptions options);

/// The options must be complete.
membership::JoinRequest join_request_of(const JobOptions& options);

}  // namespace farside::runtime
