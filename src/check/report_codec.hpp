#pragma once

// A report on its way from one process to another.

#include <string>
#include <string_view>

#include "farside/check.hpp"

namespace farside::checker {

std::string encode_report(const CheckReport& report);

/// Throws Error if `bytes` are not what `encode_report` returns.
CheckReport decode_report(std::string_view bytes);

/// Adds the executions, outcomes and warnings of `part` to `whole`. A violation outranks an
/// incomplete search, which outranks a verified one. Between equals, that of `whole` stays.
void merge(CheckReport& whole, CheckReport part);

}  // namespace farside::checker
