#pragma once

#include <span>

#include "cli/command.hpp"
#include "cli/verify/rows.hpp"

namespace farside::cli {

/// A refutation or an error outranks an incomplete row, which outranks the verified ones.
ExitStatus status_of(std::span<const Row> rows);

/// The table, then what went wrong in each row, then the verdict on them all.
std::string table_text(std::span<const Row> rows, const Selection& selection);

/// One object, on one line.
std::string table_json(std::span<const Row> rows, const Selection& selection);

}  // namespace farside::cli
