#pragma once

// `--explain` and `--robust`. Each function runs a search of its own, and throws base::LimitReached
// if the budget ends it.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "litmus/test.hpp"
#include "model/graph.hpp"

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

/// A complete execution, or a candidate for one.
struct Execution {
  model::Graph graph;
  model::FinalState state;
};

/// The enumeration of candidates stops after this many guesses, or at a run with this many events.
inline constexpr std::uint64_t kMaxGuesses = 2'000'000;
inline constexpr std::size_t kMaxCandidateEvents = 2'000;

/// Visits the *candidate executions* that end in a sought state, whether or not the model allows
/// them: each thread runs to its end, each read sees some write or the first value, and the writes
/// to a location are in any order. No value comes out of thin air.
///
/// `visit` returns false to stop. Returns false if it did, or at one of the limits above.
bool for_each_candidate(const Test& test, base::Budget& budget,
                        const std::function<bool(const Execution&)>& visit);

}  // namespace farside::litmus
