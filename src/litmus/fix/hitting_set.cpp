#include "litmus/fix/hitting_set.hpp"

#include <algorithm>
#include <limits>

namespace farside::litmus {

HittingSet::HittingSet(std::vector<int> costs, base::Budget& budget)
    : costs_(std::move(costs)), budget_(budget) {}

void HittingSet::require_one_of(Set set) {
  std::ranges::stable_sort(set, {}, [&](std::size_t element) { return costs_[element]; });
  required_.push_back(std::move(set));
}

void HittingSet::forbid_all_of(Set set) { forbidden_.push_back(std::move(set)); }

std::optional<HittingSet::Set> HittingSet::cheapest() {
  choices_.assign(costs_.size(), Choice::kOpen);
  best_.reset();
  best_cost_ = std::numeric_limits<int>::max();
  extend(0);
  floor_ = best_cost_;
  return best_;
}

void HittingSet::extend(int cost) {
  budget_.spend(costs_.size() * (1 + required_.size()));
  if (best_cost_ == floor_ || is_forbidden()) return;
  const UnmetDemands unmet = unmet_demands();
  if (cost + unmet.least_cost >= best_cost_) return;
  if (!unmet.narrowest) {
    best_cost_ = cost;
    Set& best = best_.emplace();
    for (std::size_t element = 0; element < choices_.size(); ++element) {
      if (choices_[element] == Choice::kIn) best.push_back(element);
    }
    return;
  }
  for (const std::size_t element : *unmet.narrowest) {
    choices_[element] = Choice::kIn;
    extend(cost + costs_[element]);
    choices_[element] = Choice::kOut;
  }
  for (const std::size_t element : *unmet.narrowest) choices_[element] = Choice::kOpen;
}

HittingSet::UnmetDemands HittingSet::unmet_demands() const {
  UnmetDemands unmet;
  // Each unmet demand claims an equal part of the cost of all its elements. No part is claimed
  // twice, so the claims add up to a lower bound.
  std::vector<int> unclaimed = costs_;
  for (const Set& set : required_) {
    if (std::ranges::any_of(set, [&](std::size_t e) { return choices_[e] == Choice::kIn; })) {
      continue;
    }
    Set open = set;
    std::erase_if(open, [&](std::size_t e) { return choices_[e] == Choice::kOut; });
    if (open.empty()) return {.narrowest = open};
    const int claim =
        unclaimed[std::ranges::min(open, {}, [&](std::size_t e) { return unclaimed[e]; })];
    for (const std::size_t element : open) unclaimed[element] -= claim;
    unmet.least_cost += claim;
    if (!unmet.narrowest || open.size() < unmet.narrowest->size()) unmet.narrowest = open;
  }
  return unmet;
}

bool HittingSet::is_forbidden() const {
  return std::ranges::any_of(forbidden_, [&](const Set& set) {
    return std::ranges::all_of(set, [&](std::size_t e) { return choices_[e] == Choice::kIn; });
  });
}

}  // namespace farside::litmus
