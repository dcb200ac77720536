#pragma once

// `--fix`: finds the cheapest waits and fences that forbid what a test asks about.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "litmus/test.hpp"

namespace farside::litmus {

/// One thing that a repair adds to a thread. Indices are those of the original statements.
struct Insertion {
  enum class Kind : std::uint8_t { kMemoryFence, kRemoteFence, kWait, kGlobalFence };

  model::ThreadId thread = 0;
  std::uint32_t before = 0;  ///< The statement that it precedes, or their count to append it.
  Kind kind = Kind::kMemoryFence;
  Rank peer = 0;                           ///< Of a remote or global fence.
  std::uint32_t operation = model::kNone;  ///< The statement that a wait is for.

  friend auto operator<=>(const Insertion&, const Insertion&) = default;
};

/// 1 for `mfence`, 2 for `rfence`, 3 for `wait` and 5 for `gfence`.
int cost_of(Insertion::Kind kind);

/// The answer of `fix`.
struct Repair {
  enum class Verdict : std::uint8_t { kUnneeded, kRepaired, kImpossible };

  Verdict verdict = Verdict::kUnneeded;
  std::vector<Insertion> insertions = {};  ///< In program order.
  int cost = 0;
  /// The repaired test as a litmus file, which has been parsed and searched again, or empty.
  std::string source = {};
};

/// The cheapest waits and fences that leave the test some execution, and none that it seeks.
/// Throws base::LimitReached.
Repair fix(const Test& test, base::Budget& budget);

/// What `--fix` prints, in whole lines. For a test that was repaired, it is a litmus file.
std::string repair_text(const Test& test, const Repair& repair);

/// Every insertion that might order something, in program order.
std::vector<Insertion> useful_insertions(const Test& test);

/// The test with `insertions`, which are in program order. An operation that is waited for gets a
/// new tag if it has none; otherwise the wait covers all earlier operations with its tag. Each poll
/// still waits for at least what it waited for before, so more insertions never give more
/// executions.
Test with_insertions(const Test& test, std::span<const Insertion> insertions);

}  // namespace farside::litmus
