#pragma once

#include "farside/job.hpp"
#include "membership/rendezvous.hpp"

namespace farside::runtime {

/// Fills in what is unset from the environment, and checks the whole. Throws UsageError.
JobOptions complete(JobOptions options);

/// Takes completed options.
membership::Invitation invitation_of(const JobOptions& options);

}  // namespace farside::runtime
