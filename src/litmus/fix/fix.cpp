// Insertions only take executions away. So if a set of them is too weak, a repair has an insertion
// from outside it; and if a set leaves no execution, no repair contains it. The search collects
// such demands until the cheapest set that meets them is a repair, which is then the cheapest of
// all.

#include "litmus/fix/fix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "explore/script_program.hpp"
#include "litmus/fix/hitting_set.hpp"
#include "litmus/parse/parse.hpp"
#include "litmus/print.hpp"

namespace farside::litmus {
namespace {

using Set = HittingSet::Set;

/// How a set of insertions does as a repair.
enum class Strength : std::uint8_t {
  kTooWeak,  ///< A sought state is reachable.
  kEnough,
  kTooStrong,  ///< No execution ends and passes the filter.
};

Strength strength_of(const Test& test, base::Budget& budget) {
  Strength strength = Strength::kTooStrong;
  explore::for_each_execution(test.script, budget, [&](const auto&, const auto& state) {
    if (test.passes_filter(state)) strength = Strength::kEnough;
    if (test.is_sought(state)) strength = Strength::kTooWeak;
    return strength != Strength::kTooWeak;
  });
  return strength;
}

/// The search for the cheapest repair.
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
  /// Adds to `weak` as much of `more` as leaves it too weak. The fewer insertions are left outside,
  /// the more the resulting demand narrows the search.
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

  /// The insertions outside `set`. The cheapest are first, so that a weak set absorbs those and the
  /// demand is for expensive ones.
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

std::string quoted(const Test& test, model::ThreadId thread, std::uint32_t index) {
  const model::Statement& statement = test.script.threads[thread].statements[index];
  return fmt::format("`{}`", statement_text(test, thread, statement));
}

std::string what_is_added(const Test& test, const Insertion& insertion) {
  switch (insertion.kind) {
    case Insertion::Kind::kMemoryFence:
      return "mfence";
    case Insertion::Kind::kRemoteFence:
      return fmt::format("rfence({})", insertion.peer);
    case Insertion::Kind::kWait:
      return "a wait for " + quoted(test, insertion.thread, insertion.operation);
    default:
      return fmt::format("gfence({})", insertion.peer);
  }
}

}  // namespace

int cost_of(Insertion::Kind kind) {
  constexpr std::array kCosts = {1, 2, 3, 5};
  return kCosts[static_cast<std::size_t>(kind)];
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

std::string repair_text(const Test& test, const Repair& repair) {
  const char* goal =
      test.quantifier == Quantifier::kForall ? "a breach of the condition" : "the condition";
  if (repair.verdict == Repair::Verdict::kUnneeded) {
    return fmt::format("Fix {}: none is needed; {} is already unreachable\n", test.name, goal);
  }
  if (repair.verdict == Repair::Verdict::kImpossible) {
    return fmt::format("Fix {}: none exists; no waits and fences make {} unreachable\n", test.name,
                       goal);
  }
  std::string text =
      fmt::format("{}(* Repaired at cost {}, and checked again: {} is unreachable.\n",
                  repair.source, repair.cost, goal);
  for (const Insertion& insertion : repair.insertions) {
    text += fmt::format("   P{}: {} before {}\n", insertion.thread, what_is_added(test, insertion),
                        quoted(test, insertion.thread, insertion.before));
  }
  return text + "*)\n";
}

}  // namespace farside::litmus
