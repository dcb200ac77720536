#pragma once

#include <span>

#include "cli/verify/rows.hpp"

namespace farside::cli {

/// Verifies each row in a process of its own, `jobs` at a time, and fills in its results. `timeout`
/// is for them all. `on_progress` hears how many rows are done, at the start and after each.
void run_rows(std::span<Row> rows, std::size_t jobs, std::optional<Seconds> timeout,
              const std::function<void(std::size_t)>& on_progress);

/// The cores that this process may use.
std::size_t usable_cores();

}  // namespace farside::cli
