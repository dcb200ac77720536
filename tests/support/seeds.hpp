#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace farside::testing {

/// How many seeds a property test tries: FARSIDE_TEST_SEEDS if that is set, else `usual`, but no
/// more than FARSIDE_TEST_MOST_SEEDS.
inline std::uint64_t seeds(std::uint64_t usual) {
  const auto setting = [](const char* name, std::uint64_t otherwise) -> std::uint64_t {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return text == nullptr ? otherwise : std::stoul(text);
  };
  return setting("FARSIDE_TEST_SEEDS", std::min(usual, setting("FARSIDE_TEST_MOST_SEEDS", usual)));
}

}  // namespace farside::testing
