#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "spec/linearizability/history.hpp"

namespace farside::spec {

/// The search is exponential in the calls that overlap on a key. It keeps at most this many states.
inline constexpr std::size_t kMaxSearchStates = 10'000'000;

/// Where the search got furthest on a key whose calls no order explains.
struct Impasse {
  std::string key;
  /// By place in the history: the last call to write, if any, and the calls that could come next.
  std::optional<std::size_t> last_write;
  std::vector<std::size_t> stuck;
};

/// Nothing if the history is linearizable: if its calls, one at a time in some order that keeps
/// every `precedes`, would get the same responses from a map. Throws LimitReached.
std::optional<Impasse> find_impasse(const History& history);

std::string describe(const Impasse& impasse, const History& history);

}  // namespace farside::spec
