#pragma once

#include <cstdint>

namespace farside::testing {

/// How often this thread has called malloc, or operator new, outside the fake device.
std::uint64_t allocations();

}  // namespace farside::testing
