#pragma once

// What this machine offers. The functions with arguments look at nothing else.

#include <cstdint>
#include <optional>
#include <span>

#include "cli/doctor/finding.hpp"
#include "fabric/verbs/settings.hpp"
#include "fabric/verbs/survey.hpp"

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
Finding examine_memlock(Limit limit, bool has_rdma);
Finding examine_descriptors(Limit limit);

struct Examination {
  Findings findings;
  bool fabric_is_usable = false;
};

/// RDMA and the limits, which a launcher may set otherwise than a login shell does.
Examination examine_rdma_and_limits();
Examination examine_libfabric();
Finding examine_pmix();

}  // namespace farside::cli::doctor
