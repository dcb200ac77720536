#pragma once

#include <cstdint>
#include <functional>

#include "base/budget.hpp"
#include "litmus/answers/wording.hpp"

namespace farside::litmus {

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
