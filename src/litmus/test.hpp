#pragma once

// A litmus test in memory: a script, its names, and a question about its final states.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/script.hpp"

namespace farside::litmus {

/// A register or a location, in a final state.
struct Item {
  model::ThreadId thread = model::kNone;  ///< kNone for a location.
  std::uint32_t index = 0;

  [[nodiscard]] Word value_in(const model::FinalState& state) const {
    return thread == model::kNone ? state.memory[index] : state.registers[thread][index];
  }

  friend auto operator<=>(const Item&, const Item&) = default;
};

/// A statement about a final state, as in a test's condition or filter.
struct Proposition {
  enum class Kind : std::uint8_t { kTrue, kFalse, kEquals, kNot, kAnd, kOr, kImplies };

  Kind kind = Kind::kTrue;
  Item item = {};
  Word value = 0;
  /// Two or more for `kAnd` and `kOr`. The parser merges an operand of the same kind into these.
  std::vector<Proposition> operands = {};

  [[nodiscard]] bool holds_in(const model::FinalState& state) const;

  friend bool operator==(const Proposition&, const Proposition&) = default;
};

/// The values of the items that a test shows. They are signed, as they are printed and ordered.
using State = std::vector<std::int64_t>;

enum class Quantifier : std::uint8_t { kExists, kNotExists, kForall };
enum class Architecture : std::uint8_t { kRdma, kX86, kX86Long };

/// A litmus file, parsed and checked.
struct Test {
  Architecture architecture = Architecture::kRdma;
  std::string name;
  std::string description;
  model::Script script;

  std::vector<std::string> location_names;
  std::vector<std::vector<std::string>> register_names;  ///< By thread.
  std::vector<std::string> tag_names;
  /// In an X86_64 test, the bytes that each location's instructions move. If empty, all move 8.
  std::vector<std::uint8_t> location_bytes;

  /// What a state shows, in the order printed: the items of `locations` and of the condition.
  std::vector<Item> shown;
  std::optional<Proposition> filter;
  Quantifier quantifier = Quantifier::kExists;
  Proposition condition;

  /// "1:r0" or "x".
  [[nodiscard]] std::string name_of(Item item) const {
    if (item.thread == model::kNone) return location_names[item.index];
    return std::to_string(item.thread) + ':' + register_names[item.thread][item.index];
  }
  [[nodiscard]] bool passes_filter(const model::FinalState& state) const {
    return !filter || filter->holds_in(state);
  }
  /// The values of the `shown` items.
  [[nodiscard]] State shown_in(const model::FinalState& state) const;
  /// True for the states that the test asks about: those that pass the filter and satisfy the
  /// condition or, under `forall`, break it.
  [[nodiscard]] bool is_sought(const model::FinalState& state) const;

  friend bool operator==(const Test&, const Test&) = default;
};

}  // namespace farside::litmus
