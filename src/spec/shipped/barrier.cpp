#include "farside/objects/barrier.hpp"

#include <algorithm>

#include "spec/shipped/catalogue.hpp"

namespace farside::spec {

Cases barrier_cases() {
  const auto arrive = [](Barrier& it) { it.arrive_and_wait(); };
  const Subject all = subject<Barrier>({{"arrive_and_wait", arrive}});

  const Ranks some = {0, 2, 3};
  Subject subset = subject<Barrier>({{"arrive_and_wait", arrive, some}}, BarrierOptions{some});
  subset.build = [some, build = subset.build](Node& node, std::string_view name) {
    return std::ranges::binary_search(some, node.rank()) ? build(node, name) : nullptr;
  };

  return {{"Barrier", "", all, {.calls = 3}},
          {"Barrier", "three of the nodes", subset, {.nodes = 4}},
          {"Barrier", "two stages", all, {.nodes = 5, .calls = 1}},
          {"Barrier", "two stages, twice", all, {.nodes = 5}, false}};
}

}  // namespace farside::spec
