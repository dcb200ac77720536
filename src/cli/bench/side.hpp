#pragma once

#include <concepts>
#include <cstddef>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// The words that each node exposes, zeroed at the start. They are 128 bytes apart, because CPUs
/// prefetch cache lines in pairs.
enum Slot : std::size_t { kData = 0, kVerdict = 16, kDone = 32, kTurns = 48, kHandovers = 64 };
inline constexpr std::size_t kSlotWords = 128;

/// The node that node 0 works on. It hosts the lock, and the word that the lock guards.
inline constexpr int kTarget = 1;

inline constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
inline constexpr std::size_t kBlockWords = kBlockBytes / sizeof(Word);

/// One node of a library under test. Beyond this, a side needs only what its workloads call:
///
///     get(at), fetch_add(at, n)     post and wait
///     signal(at, value)             the cheapest put that arrives with no further call
///     await(slot, value)            returns once this node's slot holds `value`
///     lock(), unlock()              unlocking completes the puts made under the lock
///     get_guarded(), put_guarded(value)
///     source(), block()             this node's two spans of kBlockWords
///     put_block()                   from this node's source to the block of kTarget
template <class S>
concept Side = requires(S side, int rank, Slot slot, Word value) {
  { side.rank() } -> std::same_as<int>;
  { side.size() } -> std::same_as<int>;
  { side.load(slot) } -> std::same_as<Word>;
  side.put(side.at(rank, slot), value);
  side.fence(rank);  // the puts to `rank` have landed
  side.barrier();
};

template <Side S>
void put_to_others(S& side, Slot slot, Word value) {
  for (int rank = 0; rank < side.size(); ++rank) {
    if (rank == side.rank()) continue;
    side.put(side.at(rank, slot), value);
    side.fence(rank);
  }
}

/// True for a side that answers requests only from inside a call, such as MPI over TCP.
template <Side S>
bool needs_active_target(const S& side) {
  if constexpr (requires { side.needs_active_target(); }) return side.needs_active_target();
  return false;
}

/// Measures `perform` on node 0 while the others sleep, if they can. Only node 0 gets a result.
template <Side S>
Result measure_alone(S& side, Budget budget, const std::function<void(Word)>& perform) {
  Result result;
  side.barrier();
  if (side.rank() == 0) {
    result = measure(perform, budget);
    put_to_others(side, kDone, 1);
  } else if (!needs_active_target(side)) {
    doze_until([&] { return side.load(kDone) != 0; });
  }
  side.barrier();
  return result;
}

/// Measures `perform` on all nodes at once.
template <Side S>
Result measure_together(S& side, Budget budget, const std::function<void(Word)>& perform) {
  const auto agree = [&](Word value) {
    if (side.rank() == 0) put_to_others(side, kVerdict, value);
    side.barrier();
    const Word agreed = side.rank() == 0 ? value : side.load(kVerdict);
    side.barrier();
    return agreed;
  };
  return measure(perform, budget, {.line_up = [&] { side.barrier(); }, .agree = agree});
}

}  // namespace farside::cli::bench
