#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/doctor/finding.hpp"
#include "cli/doctor/pairs.hpp"

namespace farside::cli::doctor {

/// All that the command prints. Without a launcher it has only findings.
struct Diagnosis {
  Findings findings;
  std::string fabric = {};
  std::vector<std::string> hosts = {};  ///< By rank, as `nodes` is.
  std::vector<NodeReport> nodes = {};

  [[nodiscard]] bool has_failure() const;
};

/// Adds findings for the nodes' problems and for the pairs that failed, or one that none did.
void conclude(Diagnosis& diagnosis);

/// What to try when operations fail on that fabric.
std::string remedy_for_fabric(std::string_view fabric);

std::string to_text(const Diagnosis& diagnosis);
std::string_view name_of(Finding::Level level);

}  // namespace farside::cli::doctor
