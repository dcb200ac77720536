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

/// The number of a reading of the clock, as tags hold it. 0 stands for the time 0.
using Reading = std::uint32_t;

inline constexpr std::uint32_t kMostReadings = (1 << 16) - 1;  ///< For each thread.

constexpr Reading reading_of(std::uint32_t thread, std::uint32_t count) {
  return thread << 16 | count;
}
constexpr std::uint32_t thread_of(Reading reading) { return reading >> 16; }

/// The value that the program gets from every reading. Only their tags tell readings apart.
inline constexpr Word kNominalTime = Word{1} << 50;

/// `later - earlier` is at most `bound`.
struct Constraint {
  Reading later;
  Reading earlier;
  std::int64_t bound;
};

/// A range of the difference of two readings, in which a condition is always true or always false.
struct Case {
  bool holds;
  std::array<Constraint, 2> constraints;
};

/// The ways in which a comparison can go, given what is `known`. The first is that in which most
/// time has passed for `thread`. None if the comparison is not of one difference with a constant.
std::vector<Case> cases_of(const x86::Comparison& comparison, unsigned condition,
                           std::span<const Constraint> known, std::uint32_t thread);

/// The constraint that `reading` is no earlier than the time with this value and tag. Nothing if
/// that time is not one reading plus a constant.
std::optional<Constraint> not_before(Reading reading, Word time, x86::Tag tag);

bool are_satisfiable(std::span<const Constraint> constraints);

/// A bound this large or larger counts as no bound.
inline constexpr std::int64_t kAnyTime = std::int64_t{1} << 60;

/// Compares two iterations of a loop, whose readings are `shift` apart in number. True if any
/// distances that `after` allows among the readings `kept` are also allowed by `before` among their
/// earlier counterparts, and any time may have passed before the first of those.
bool allows_no_more(std::span<const Constraint> before, std::span<const Constraint> after,
                    const std::set<Reading>& kept, Reading shift);

}  // namespace farside::checker
