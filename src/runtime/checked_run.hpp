// The program's side of `farside check`.

#pragma once

#include <memory>

#include "check/guest/host.hpp"
#include "farside/job.hpp"

namespace farside::runtime {

/// In the checker's guest, what stands in for a job. Elsewhere, null.
std::unique_ptr<checker::guest::Host> join_checked(const JobOptions& options);

}  // namespace farside::runtime
