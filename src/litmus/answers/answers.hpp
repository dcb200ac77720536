#pragma once

// Answers that teach. Each function runs a search of its own, and throws base::LimitReached if the
// budget ends it. docs/litmus-answers.md has examples.

#include <cstdint>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "litmus/test.hpp"

namespace farside::litmus {

/// One edge of a cycle: `from` must come before `to`, which is the next edge's `from`.
struct Reason {
  std::string from;
  std::string to;
  std::string edge;  ///< Its label in pictures, such as "po" or "rf".
  std::string why;
};

using Reasons = std::vector<Reason>;

/// Why the states that a test asks about (`Test::is_sought`) can, or cannot, be reached.
struct Explanation {
  bool reachable = false;
  /// If reachable: the machine's steps in the simplest execution that gets there.
  std::vector<std::string> steps;
  /// If not: how many candidate executions get there, and the cycles of the first few.
  std::uint64_t candidates = 0;
  bool counted_all = true;  ///< False if there may be more candidates.
  std::vector<Reasons> cycles;

  std::string text;  ///< All of it for a reader, in whole lines.
  std::string dot;   ///< The same as a picture, for `report::save_picture`.
};

Explanation explain(const Test& test, base::Budget& budget);

/// Whether every execution is sequentially consistent. The condition and the filter play no part.
struct Robustness {
  bool robust = true;
  std::uint64_t executions = 0;
  std::uint64_t weak_executions = 0;  ///< Those that are not sequentially consistent.
  /// Of the simplest weak execution: its steps, its cycle, and what overtakes what.
  std::vector<std::string> steps;
  Reasons cycle;
  std::vector<std::string> reordered;

  std::string text;  ///< All of it for a reader, in whole lines.
  std::string dot;   ///< The weak execution as a picture; empty if there is none.
};

Robustness check_robustness(const Test& test, base::Budget& budget);

}  // namespace farside::litmus
