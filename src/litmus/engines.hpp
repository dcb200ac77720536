#pragma once

// Finds a test's final states with one of the three engines, or compares all three.

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/budget.hpp"
#include "litmus/test.hpp"

namespace farside::litmus {

/// All that the model allows a test to do.
struct Result {
  std::set<State> states;
  /// Executions that pass the filter, by whether the condition's proposition holds in them. The
  /// simple and concrete engines do not list executions, so they count `states` instead.
  std::uint64_t holding = 0;
  std::uint64_t failing = 0;

  void add_execution(const Test& test, const model::FinalState& state);
  /// As `add_execution`, but ignores a state whose shown items are in `states` already.
  void add_state(const Test& test, const model::FinalState& state);

  /// The answer to the test's question: herd7's `Ok`, as against `No`.
  [[nodiscard]] bool satisfies(Quantifier quantifier) const;

  /// How many of the counted executions end in a state for which `Test::is_sought` holds.
  [[nodiscard]] std::uint64_t sought(Quantifier quantifier) const {
    return quantifier == Quantifier::kForall ? failing : holding;
  }

  /// The counts that herd7 prints as `Positive` and `Negative`.
  [[nodiscard]] std::uint64_t positive(Quantifier quantifier) const {
    return quantifier == Quantifier::kNotExists ? failing : holding;
  }
  [[nodiscard]] std::uint64_t negative(Quantifier quantifier) const {
    return holding + failing - positive(quantifier);
  }
};

/// The three forms of the memory model.
enum class Engine : std::uint8_t { kGraph, kSimple, kConcrete };

inline constexpr std::array kEngines = {Engine::kGraph, Engine::kSimple, Engine::kConcrete};

std::string_view engine_name(Engine engine);

/// Throws base::LimitReached.
Result run_engine(const Test& test, Engine engine, base::Budget& budget);

/// Whole final states, whatever a test shows or filters. Throws base::LimitReached.
std::set<model::FinalState> final_states(const model::Script& script, Engine engine,
                                         base::Budget& budget);

/// A final state that some engines reach and others do not.
struct Difference {
  std::string state;  ///< Every register and location.
  std::vector<std::string_view> reached_by;
  std::vector<std::string_view> missed_by;
};

/// `reached` is in the order of kEngines.
std::vector<Difference> differences(
    const Test& test, const std::array<std::set<model::FinalState>, kEngines.size()>& reached);

/// Runs every engine. Throws base::LimitReached.
std::vector<Difference> cross_check(const Test& test, base::Budget& budget);

/// What `--cross-check` prints, in whole lines.
std::string cross_check_text(const Test& test, const std::vector<Difference>& found);

}  // namespace farside::litmus
