#pragma once

// Makes random tests, on which the engines can be compared.

#include <cstdint>

#include "litmus/test.hpp"

namespace farside::litmus {

struct GeneratorOptions {
  static constexpr std::uint32_t kMinSize = 2;
  static constexpr std::uint32_t kMaxSize = 64;

  /// Statements in all threads together, not counting `if`, `else` and their closing braces.
  std::uint32_t size = 8;
  /// False for tests that are to run through the C++ API, which has no `poll`.
  bool polls = true;
};

/// A random test, the same for the same arguments on every platform. It may use any kind of
/// statement, and has so few locations that its threads race. Throws Error for a size out of range.
Test generate(std::uint64_t seed, GeneratorOptions options = {});

}  // namespace farside::litmus
