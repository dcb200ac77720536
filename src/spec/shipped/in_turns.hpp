#pragma once

#include <mutex>
#include <string_view>
#include <vector>

#include "farside/spec/verify.hpp"

namespace farside::spec {

/// A T whose `guarded` moves are made under a mutex, so that threads take turns with no global
/// fence.
template <class T, class... Arguments>
Subject in_turns(const std::vector<Move<T>>& guarded, const std::vector<Move<T>>& others,
                 Arguments... arguments) {
  struct Shared {
    Shared(Node& of, std::string_view name, Arguments... given)
        : node(of), object(of, name, given...) {}

    Node& node;
    T object;
    std::mutex mutex;
  };
  std::vector<Move<Shared>> moves;
  for (const Move<T>& move : guarded) {
    const auto make = [call = move.call](Shared& it, Word value) {
      const std::scoped_lock turn(it.mutex);
      it.node.memory_fence();  // as the mutex is, but the checker omits that one if no store
                               // precedes it
      return call(it.object, value);
    };
    moves.emplace_back(move.name, make, move.callers);
  }
  for (const Move<T>& move : others) {
    const auto make = [call = move.call](Shared& it, Word value) { return call(it.object, value); };
    moves.emplace_back(move.name, make, move.callers);
  }
  return subject<Shared>(moves, arguments...);
}

}  // namespace farside::spec
