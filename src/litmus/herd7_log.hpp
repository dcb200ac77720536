#pragma once

// Results in the words of herd7 (Alglave and Maranget), so that its users' scripts can read them.

#include <string>
#include <string_view>

#include "litmus/engines.hpp"

namespace farside::litmus {

/// "1:r0" or "[x]".
std::string item_text(const Test& test, const Item& item);

/// "1:r0=1; [x]=2;"
std::string state_text(const Test& test, const State& state);

/// The same for every register and location, whether or not the test shows it.
std::string whole_state_text(const Test& test, const model::FinalState& state);

/// "exists (1:r0=1 /\ [x]=2)"
std::string condition_text(const Test& test);

/// "Allowed", "Forbidden" or "Required". It only echoes the quantifier.
std::string_view kind_text(Quantifier quantifier);

/// "Never", "Sometimes" or "Always".
std::string_view observation_text(const Result& result);

/// 32 hexadecimal digits that do not depend on the layout of the test's file.
std::string hash_text(const Test& test);

/// From the `Test` line to the blank line after `Hash`.
std::string report(const Test& test, const Result& result, double seconds);

}  // namespace farside::litmus
