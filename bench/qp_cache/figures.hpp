#pragma once

#include <span>
#include <string>

#include "study.hpp"

namespace qp_cache {

/// In Markdown.
std::string table(std::span<const Row> rows);

/// In SVG: the hit rate and the throughput, side by side. Needs two rows or more.
std::string plot(std::span<const Row> rows, const Parameters& parameters);

}  // namespace qp_cache
