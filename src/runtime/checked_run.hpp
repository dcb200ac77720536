// The program's side of `farside check`.

#pragma once

#include <memory>

#include "check/guest/host.hpp"
#include "farside/job.hpp"

namespace farside::runtime {

/// The Host that replaces a real job under the checker, or null in a real run.
std::unique_ptr<checker::guest::Host> join_checked(const JobOptions& options);

}  // namespace farside::runtime
