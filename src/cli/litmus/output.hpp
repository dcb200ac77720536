#pragma once

// Output that `farside litmus`, `check` and `verify` share.

#include <string>
#include <string_view>

#include "base/budget.hpp"

namespace farside::cli {

/// Writes to standard output at once. Throws ResourceError if it cannot.
void print_now(std::string_view text);

/// Writes "place: message" to standard error. Control characters in `place` are escaped.
void complain(std::string_view place, std::string_view message);

/// As `report::save_picture`. Throws LimitReached if the time is up before Graphviz is done.
void save_picture_within(const base::Budget& budget, const std::string& file, std::string_view dot);

}  // namespace farside::cli
