#pragma once

#include <string>
#include <string_view>

#include "farside/objects/range_store.hpp"

namespace farside::range {

/// The kind of the store's Object. Throws UsageError for options that make no store.
std::string checked_kind(const Node& node, std::string_view name, const RangeOptions& options);

}  // namespace farside::range
