#pragma once

#include <chrono>
#include <cstddef>

#include "fabric/endpoint.hpp"

namespace farside::cli::doctor {

/// The memory that one exercise needs on either side.
inline constexpr std::size_t kExerciseBytes = std::size_t{64} << 10;

/// Puts, gets, adds, swaps and a bulk transfer between `local` and `remote`, each verified. Returns
/// the median time of a word's read. Throws Error, which says what went wrong.
std::chrono::nanoseconds exercise(fabric::Endpoint& endpoint, fabric::Place local,
                                  fabric::Target remote, Deadline deadline);

}  // namespace farside::cli::doctor
