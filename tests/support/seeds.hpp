#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace farside::testing {

/// How many seeds a property test tries: FARSIDE_TEST_SEEDS if that is set, else `usual`.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* asked = std::getenv("FARSIDE_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return asked == nullptr ? usual : std::stoul(asked);
}

}  // namespace farside::testing
