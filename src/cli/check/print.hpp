#pragma once

#include <string>
#include <string_view>

#include "cli/check/order.hpp"

namespace farside::cli {

/// The report for a person.
std::string report_text(const Order& order, const CheckReport& report);

/// The report as one JSON object, whatever bytes it holds.
std::string report_json(const Order& order, const CheckReport& report);

}  // namespace farside::cli
