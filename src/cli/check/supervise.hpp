#pragma once

#include "cli/check/order.hpp"

namespace farside::cli {

/// Runs the program to its end, its time limit or a signal, and leaves no process behind. Takes
/// over this process's children and signals. Throws UsageError if there is nothing to check.
CheckReport supervise(const Order& order);

}  // namespace farside::cli
