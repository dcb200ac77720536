#pragma once

#include <string>
#include <vector>

#include "litmus/engines.hpp"

namespace farside::litmus {

/// A final state that some engines reach and others do not.
struct Difference {
  std::string state;  ///< Every register and location.
  std::vector<std::string_view> reached_by;
  std::vector<std::string_view> missed_by;
};

/// `reached` is in the order of kEngines.
std::vector<Difference> differences(
    const Test& test, const std::array<std::set<model::FinalState>, kEngines.size()>& reached);

/// Runs every engine. Throws base::LimitReached.
std::vector<Difference> cross_check(const Test& test, base::Budget& budget);

/// What `--cross-check` prints, in whole lines.
std::string cross_check_text(const Test& test, const std::vector<Difference>& found);

}  // namespace farside::litmus
