// Insertions only take executions away. So if a set of them is too weak, a repair has an insertion
// from outside it; and if a set leaves no execution, no repair contains it. The search collects
// such demands until the cheapest set that meets them is a repair, which is then the cheapest of
// all.

#include "litmus/fix/fix.hpp"

#include <algorithm>
#include <numeric>

#include "explore/script_program.hpp"
#include "explore/search.hpp"
#include "litmus/fix/hitting_set.hpp"
#include "litmus/fix/insertions.hpp"
#include "litmus/parse/parse.hpp"
#include "litmus/print.hpp"

namespace farside::litmus {
namespace {

using Set = HittingSet::Set;

enum class Strength : std::uint8_t {
  kTooWeak,  ///< A sought state is reachable.
  kEnough,
  kTooStrong,  ///< No execution ends and passes the filter.
};

Strength strength_of(const Test& test, base::Budget& budget) {
  explore::ScriptProgram program(test.script);
  explore::Search search(program);
  Strength strength = Strength::kTooStrong;
  while (const std::optional<explore::Ending> ending = search.next()) {
    budget.spend();
    if (*ending != explore::Ending::kComplete) continue;
    const model::FinalState state = program.final_state(search.graph());
    if (test.is_sought(state)) return Strength::kTooWeak;
    if (!test.filter || test.filter->holds_in(state)) strength = Strength::kEnough;
  }
  return strength;
}

class Repairer {
 public:
  Repairer(const Test& test, base::Budget& budget)
      : test_(test), budget_(budget), candidates_(useful_insertions(test)) {}

  std::optional<std::vector<Insertion>> cheapest_repair() {
    if (strength_with(all_but({})) == Strength::kTooWeak) return std::nullopt;

    std::vector<int> costs(candidates_.size());
    std::ranges::transform(candidates_, costs.begin(), cost_of, &Insertion::kind);
    HittingSet demands(std::move(costs), budget_);
    while (std::optional<Set> set = demands.cheapest()) {
      const Strength strength = strength_with(*set);
      if (strength == Strength::kEnough) return insertions_in(*set);
      if (strength == Strength::kTooStrong) {
        demands.forbid_all_of(*set);
      } else {
        grow_while_too_weak(*set, all_but(*set));
        demands.require_one_of(all_but(*set));
      }
    }
    return std::nullopt;
  }

 private:
  /// The larger the weak set, the fewer insertions are outside it, and the more it teaches.
  void grow_while_too_weak(Set& weak, std::span<const std::size_t> more) {
    Set both = weak;
    both.insert(both.end(), more.begin(), more.end());
    if (strength_with(both) == Strength::kTooWeak) {
      weak = std::move(both);
    } else if (more.size() > 1) {
      grow_while_too_weak(weak, more.first(more.size() / 2));
      grow_while_too_weak(weak, more.subspan(more.size() / 2));
    }
  }

  /// Cheapest first, so that a weak set takes those in and the demand is for dear ones.
  [[nodiscard]] Set all_but(const Set& set) const {
    Set rest(candidates_.size());
    std::iota(rest.begin(), rest.end(), 0);
    std::erase_if(rest, [&](std::size_t index) {
      budget_.spend(set.size());
      return std::ranges::count(set, index) != 0;
    });
    std::ranges::stable_sort(rest, {},
                             [&](std::size_t index) { return cost_of(candidates_[index].kind); });
    return rest;
  }

  [[nodiscard]] std::vector<Insertion> insertions_in(const Set& set) const {
    std::vector<Insertion> insertions;
    for (const std::size_t index : set) insertions.push_back(candidates_[index]);
    std::ranges::sort(insertions);
    return insertions;
  }

  Strength strength_with(const Set& set) {
    return strength_of(with_insertions(test_, insertions_in(set)), budget_);
  }

  const Test& test_;
  base::Budget& budget_;
  std::vector<Insertion> candidates_;
};

/// Reads the repair back as its user will.
void check_again(const std::string& source, base::Budget& budget) try {
  if (strength_of(parse(source), budget) != Strength::kEnough) {
    throw Error("the repaired test failed its second check, which is a bug in Farside:\n" + source);
  }
} catch (const ParseError& error) {
  throw Error(std::string("the repaired test cannot be read back: ") + error.what());
}

}  // namespace

int cost_of(Insertion::Kind kind) {
  switch (kind) {
    case Insertion::Kind::kMemoryFence:
      return 1;
    case Insertion::Kind::kRemoteFence:
      return 2;
    case Insertion::Kind::kWait:
      return 3;
    default:
      return 5;
  }
}

Repair fix(const Test& test, base::Budget& budget) {
  const base::Budget::Scope scope(budget);
  if (strength_of(test, budget) != Strength::kTooWeak) return {Repair::Verdict::kUnneeded};
  const std::optional<std::vector<Insertion>> insertions = Repairer(test, budget).cheapest_repair();
  if (!insertions) return {Repair::Verdict::kImpossible};

  Repair repair = {.verdict = Repair::Verdict::kRepaired,
                   .insertions = *insertions,
                   .source = print(with_insertions(test, *insertions))};
  for (const Insertion& insertion : *insertions) repair.cost += cost_of(insertion.kind);
  check_again(repair.source, budget);
  return repair;
}

}  // namespace farside::litmus
