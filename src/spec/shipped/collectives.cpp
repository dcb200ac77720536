#include <algorithm>
#include <array>

#include "farside/objects/barrier.hpp"
#include "farside/objects/group.hpp"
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

Cases group_cases() {
  const Move<Group> broadcast = {"broadcast from 1",
                                 [](Group& it, Word value) { return it.broadcast(value, 1); }};
  // Associative, but not commutative.
  const auto append = [](Word a, Word b) {
    for (Word rest = b; rest != 0; rest /= 10) a *= 10;
    return a + b;
  };
  const Move<Group> reduce = {"all_reduce",
                              [=](Group& it, Word value) { return it.all_reduce(value, append); }};
  const Move<Group> reduce_two = {"all_reduce of two", [](Group& it, Word value) {
                                    std::array data = {value, 100 * value};
                                    it.all_reduce(std::span(data), Sum());
                                    return 1000 * data[1] + data[0];
                                  }};
  const GroupOptions small = {.piece_bytes = sizeof(Word)};
  return {{"Group", "", subject<Group>({broadcast, reduce}, small)},
          {"Group", "two pieces", subject<Group>({reduce_two}, small)},
          {"Group", "a deeper tree", subject<Group>({reduce}, small), {.nodes = 6, .calls = 1}}};
}

}  // namespace farside::spec
