#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/budget.hpp"

namespace farside::litmus {

/// Finds the cheapest choice of elements that meets a growing list of demands, by branch and bound.
class HittingSet {
 public:
  /// Elements, by index.
  using Set = std::vector<std::size_t>;

  /// Each element's cost is positive.
  HittingSet(std::vector<int> costs, base::Budget& budget);

  void require_one_of(Set set);
  void forbid_all_of(Set set);

  /// The cheapest choice, in ascending order, or nothing if the demands cannot be met.
  std::optional<Set> cheapest();

 private:
  enum class Choice : std::uint8_t { kOpen, kIn, kOut };

  /// The demands that are still unmet, and a lower bound on the cost of meeting them.
  struct UnmetDemands {
    std::optional<Set> narrowest;  ///< The open elements of the unmet demand that has fewest.
    int least_cost = 0;
  };

  void extend(int cost);
  [[nodiscard]] UnmetDemands unmet_demands() const;
  [[nodiscard]] bool is_forbidden() const;

  std::vector<int> costs_;
  base::Budget& budget_;
  std::vector<Set> required_;
  std::vector<Set> forbidden_;

  std::vector<Choice> choices_;
  std::optional<Set> best_;
  int best_cost_ = 0;
  int floor_ = 0;  ///< The last answer's cost: more demands never make it less.
};

}  // namespace farside::litmus
