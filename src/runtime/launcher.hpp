#pragma once

#include "farside/job.hpp"

namespace farside::runtime {

/// Whether this process was started as a node: by `farside run`, mpirun or srun, or by hand.
bool was_launched();

/// The rank that this node is likely to get, to sign an error that keeps it from joining.
Rank presumed_rank(const JobOptions& options);

/// Takes the rank and size from mpirun or srun, unless the options or the FARSIDE_ variables give
/// either. Returns whether the nodes are to meet through PMIx. Throws UsageError if a launcher
/// started several processes and they have no way to meet.
bool take_place_from_launcher(JobOptions& options);

}  // namespace farside::runtime
