// The virtual clock. Each reading is an unknown, and any amount of time may pass between two. What
// a program's comparisons decide is kept as bounds on the differences of the unknowns.

#pragma once

#include <array>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "x86/tag.hpp"

namespace farside::checker {

/// A reading of the clock, as a tag names it. 0 is the clock's origin.
using Reading = std::uint32_t;

inline constexpr std::uint32_t kMostReadings = (1 << 16) - 1;  ///< Of one thread.

constexpr Reading reading_of(std::uint32_t thread, std::uint32_t count) {
  return thread << 16 | count;
}
constexpr std::uint32_t thread_of(Reading reading) { return reading >> 16; }

/// What every reading is as a number. Its tag tells it from the others.
inline constexpr Word kNominalTime = Word{1} << 50;

/// `later - earlier` is at most `bound`.
struct Constraint {
  Reading later;
  Reading earlier;
  std::int64_t bound;
};

/// Some range of a difference, in which a condition is always true or always false.
struct Case {
  bool holds;
  std::array<Constraint, 2> constraints;
};

/// The ways in which a comparison can go, given what is `known`. The first is that in which most
/// time has passed for `thread`. None if the comparison is not of one difference with a constant.
std::vector<Case> cases_of(const x86::Comparison& comparison, unsigned condition,
                           std::span<const Constraint> known, std::uint32_t thread);

/// That `reading` is no earlier than a time with this value and tag, if that can be said.
std::optional<Constraint> not_before(Reading reading, Word time, x86::Tag tag);

bool are_satisfiable(std::span<const Constraint> constraints);

/// A bound of this or more is as good as none.
inline constexpr std::int64_t kAnyTime = std::int64_t{1} << 60;

/// True if `before` allows the readings `shift` earlier than `kept` whatever `after` allows those:
/// the same distances, and any time since the reading before the first.
bool allows_no_more(std::span<const Constraint> before, std::span<const Constraint> after,
                    const std::set<Reading>& kept, Reading shift);

}  // namespace farside::checker
