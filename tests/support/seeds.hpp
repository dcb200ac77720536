#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace farside::testing {

inline std::uint64_t number_in_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? otherwise : std::stoul(text);
}

/// How many seeds a property test tries: FARSIDE_TEST_SEEDS if that is set, else `usual`, but no
/// more than FARSIDE_TEST_MOST_SEEDS.
inline std::uint64_t seeds(std::uint64_t usual) {
  const std::uint64_t most = number_in_environment("FARSIDE_TEST_MOST_SEEDS", usual);
  return number_in_environment("FARSIDE_TEST_SEEDS", std::min(usual, most));
}

inline std::uint64_t first_seed() { return number_in_environment("FARSIDE_TEST_FIRST_SEED", 0); }

}  // namespace farside::testing
