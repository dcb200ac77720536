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
          {"Barrier", "two stages", all, {.nodes = 5, .calls = 3}, false},
          {"Barrier", "", all, {.calls = 8}, false},
          {"Barrier", "three of the nodes", subset, {.nodes = 4, .calls = 6}, false},
          {"Barrier", "", all, {.nodes = 9, .calls = 1}, false}};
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
  const Move<Group> add = {"all_reduce with Sum",
                           [](Group& it, Word value) { return it.all_reduce(value, Sum()); }};
  const GroupOptions small = {.piece_bytes = sizeof(Word)};
  const Subject both = subject<Group>({broadcast, reduce}, small);
  const Subject two_pieces = subject<Group>({reduce_two}, small);
  const Subject at_both_ends = subject<Group>({add, broadcast}, small);
  const Subject reducing = subject<Group>({reduce}, small);
  return {{"Group", "", both},
          {"Group", "two pieces", two_pieces},
          {"Group", "two nodes combine", at_both_ends, {.nodes = 2}},
          {"Group", "a deeper tree", reducing, {.nodes = 6, .calls = 1}},
          {"Group", "", both, {.calls = 4}, false},
          {"Group", "", both, {.nodes = 4, .calls = 3}, false},
          {"Group", "two pieces", two_pieces, {.nodes = 4, .calls = 4}, false},
          {"Group", "two nodes combine", at_both_ends, {.calls = 3}, false},
          {"Group", "a deeper tree", reducing, {.nodes = 9, .calls = 1}, false}};
}

}  // namespace farside::spec
