#include "litmus/test.hpp"

#include <algorithm>

namespace farside::litmus {

bool Proposition::holds_in(const model::FinalState& state) const {
  const auto holds = [&](const Proposition& operand) { return operand.holds_in(state); };
  switch (kind) {
    case Kind::kEquals:
      return item.value_in(state) == value;
    case Kind::kNot:
      return !holds(operands.front());
    case Kind::kAnd:
      return std::ranges::all_of(operands, holds);
    case Kind::kOr:
      return std::ranges::any_of(operands, holds);
    case Kind::kImplies:
      return !holds(operands.front()) || holds(operands.back());
    default:
      return kind == Kind::kTrue;
  }
}

State Test::shown_in(const model::FinalState& state) const {
  State values;
  values.reserve(shown.size());
  for (const Item& item : shown) values.push_back(static_cast<std::int64_t>(item.value_in(state)));
  return values;
}

bool Test::is_sought(const model::FinalState& state) const {
  return passes_filter(state) && condition.holds_in(state) != (quantifier == Quantifier::kForall);
}

}  // namespace farside::litmus
