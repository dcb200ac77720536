#include "litmus/result.hpp"

namespace farside::litmus {
namespace {

State shown_state(const Test& test, const model::FinalState& state) {
  State shown;
  shown.reserve(test.shown.size());
  for (const Item& item : test.shown) {
    shown.push_back(static_cast<std::int64_t>(item.value_in(state)));
  }
  return shown;
}

}  // namespace

void Result::add_execution(const Test& test, const model::FinalState& state) {
  if (test.filter && !test.filter->holds_in(state)) return;
  states.insert(shown_state(test, state));
  ++(test.condition.holds_in(state) ? holding : failing);
}

void Result::add_state(const Test& test, const model::FinalState& state) {
  if (!states.contains(shown_state(test, state))) add_execution(test, state);
}

bool Result::satisfies(Quantifier quantifier) const {
  return (sought(quantifier) > 0) == (quantifier == Quantifier::kExists);
}

}  // namespace farside::litmus
