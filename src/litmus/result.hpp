#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "litmus/test.hpp"

namespace farside::litmus {

/// The values of a test's shown items. They are signed, as they are printed and ordered.
using State = std::vector<std::int64_t>;

/// All that the model allows a test to do.
struct Result {
  std::set<State> states;
  /// Executions that pass the filter, by whether the condition's proposition holds in them. The
  /// machines do not know executions, and count `states` instead.
  std::uint64_t holding = 0;
  std::uint64_t failing = 0;

  void add_execution(const Test& test, const model::FinalState& state);
  /// Counts a state only the first time that it is shown.
  void add_state(const Test& test, const model::FinalState& state);

  /// The answer to the test's question: herd7's `Ok`, as against `No`.
  [[nodiscard]] bool satisfies(Quantifier quantifier) const;

  /// How many the test asks about, in the sense of `Test::is_sought`.
  [[nodiscard]] std::uint64_t sought(Quantifier quantifier) const {
    return quantifier == Quantifier::kForall ? failing : holding;
  }

  /// herd7's witnesses for and against that answer being `Ok`.
  [[nodiscard]] std::uint64_t positive(Quantifier quantifier) const {
    return quantifier == Quantifier::kNotExists ? failing : holding;
  }
  [[nodiscard]] std::uint64_t negative(Quantifier quantifier) const {
    return holding + failing - positive(quantifier);
  }
};

}  // namespace farside::litmus
