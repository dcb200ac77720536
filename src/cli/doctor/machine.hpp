#pragma once

// Examining one machine: its RDMA devices, its limits, and the libraries that a job loads.

#include <cstdint>
#include <optional>
#include <span>

#include "cli/doctor/diagnosis.hpp"
#include "fabric/verbs/device_info.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::cli::doctor {

/// A resource limit of this process. Nothing means unlimited.
struct Limit {
  std::optional<std::uint64_t> soft;
  std::optional<std::uint64_t> hard;
};

/// Every device, port and GID, and the choice among them.
Findings examine_rdma(std::span<const fabric::verbs::DeviceInfo> devices,
                      const fabric::verbs::Settings& settings);
/// Asks the chosen port of this machine whether it places data in order.
Finding examine_order(const fabric::verbs::Settings& settings);
/// What the chosen port's device promises, as a list for `--model`.
Finding examine_model(const fabric::verbs::Settings& settings);
Finding examine_memlock(Limit limit, bool has_rdma);
Finding examine_descriptors(Limit limit);

/// The findings about one fabric.
struct Examination {
  Findings findings;
  bool fabric_is_usable = false;
};

/// Examines RDMA and the resource limits, which a launcher may set differently from a login shell.
Examination examine_rdma_and_limits();
Examination examine_ofi();
Finding examine_pmix();

}  // namespace farside::cli::doctor
