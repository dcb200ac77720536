#pragma once

// The work of each row, written once for Farside and for the libraries that it is compared with.
// Every node calls a workload on a fresh `Side`, and node 0's result is the one that counts.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <numeric>
#include <span>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// The indices of the words that each node exposes, which start as 0. They are 128 bytes apart,
/// because CPUs prefetch cache lines in pairs.
enum Slot : std::size_t { kData = 0, kAgreed = 16, kDone = 32, kTurns = 48, kHandovers = 64 };
inline constexpr std::size_t kSlotWords = 128;

/// The node that node 0 works on. It hosts the lock, and the word that the lock guards.
inline constexpr int kTarget = 1;

inline constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
inline constexpr std::size_t kBlockWords = kBlockBytes / sizeof(Word);

/// A side of a comparison: one node of the library under test. Beyond what the concept requires, it
/// needs only those of these that its workloads call:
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
    sleep_until_done([&] { return side.load(kDone) != 0; });
  }
  side.barrier();
  return result;
}

/// Measures `perform` on all nodes at once.
template <Side S>
Result measure_together(S& side, Budget budget, const std::function<void(Word)>& perform) {
  const auto agree = [&](Word value) {
    if (side.rank() == 0) put_to_others(side, kAgreed, value);
    side.barrier();
    const Word agreed = side.rank() == 0 ? value : side.load(kAgreed);
    side.barrier();
    return agreed;
  };
  return measure(perform, budget, {.synchronize = [&] { side.barrier(); }, .agree = agree});
}

// The next three find their word anew for each operation, from a rank that is no constant, because
// that is what programs do.

template <Side S>
Result time_put(S& side, Budget budget) {
  Word sent = 0;
  const Result result = measure_alone(side, budget, [&](Word n) {
    const int target = side.rank() + 1;
    for (Word value = sent + 1, last = sent + n; value <= last; ++value) {
      side.put(side.at(target, kData), value);
      side.fence(target);
    }
    sent += n;
  });
  if (side.rank() == 0)
    validate(side.get(side.at(kTarget, kData)) == sent, "the last put did not land");
  return result;
}

template <Side S>
Result time_get(S& side, Budget budget) {
  constexpr Word kValue = 0x0123'4567'89ab'cdef;
  if (side.rank() == 0) put_to_others(side, kData, kValue);
  return measure_alone(side, budget, [&](Word n) {
    const int target = side.rank() + 1;
    Word sum = 0;
    for (Word i = 0; i < n; ++i) sum += side.get(side.at(target, kData));
    validate(sum == n * kValue, "a get returned a wrong value");
  });
}

template <Side S>
Result time_fetch_add(S& side, Budget budget) {
  Word added = 0;
  return measure_alone(side, budget, [&](Word n) {
    const int target = side.rank() + 1;
    Word old = 0;
    for (Word i = 0; i < n; ++i) old = side.fetch_add(side.at(target, kData), 1);
    added += n;
    validate(old + 1 == added, "a fetch-add was lost");
  });
}

/// An operation is half a round trip. It needs no validation: a wrong value is never answered.
template <Side S>
Result time_ping_pong(S& side, Budget budget) {
  const bool starts = side.rank() == 0;
  const auto other = side.at(1 - side.rank(), kData);
  Word exchanged = 0;
  Result result = measure_together(side, budget, [&](Word n) {
    for (Word value = exchanged + 1, last = exchanged + n; value <= last; ++value) {
      if (starts) side.signal(other, value);
      side.await(kData, value);
      if (!starts) side.signal(other, value);
    }
    exchanged += n;
  });
  for (double* time : {&result.median, &result.p10, &result.p90}) *time /= 2;
  result.operations *= 2;
  return result;
}

template <Side S>
Result time_barrier(S& side, Budget budget) {
  constexpr Word kCheckedRounds = 16;
  const int next = (side.rank() + 1) % side.size();
  for (Word round = 1; round <= kCheckedRounds; ++round) {
    side.put(side.at(next, kData), round);
    side.fence(next);
    side.barrier();
    validate(side.load(kData) >= round, "a node left the barrier before its neighbour arrived");
  }
  return measure_together(side, budget, [&](Word n) {
    for (Word i = 0; i < n; ++i) side.barrier();
  });
}

template <Side S>
Result time_lock(S& side, Budget budget) {
  Word added = 0;
  return measure_alone(side, budget, [&](Word n) {
    Word count = 0;
    for (Word i = 0; i < n; ++i) {
      side.lock();
      count = side.get_guarded() + 1;
      side.put_guarded(count);
      side.unlock();
    }
    added += n;
    validate(count == added, "an increment under the lock was lost");
  });
}

/// The nodes raise one counter to a common goal, so none finishes early and leaves the lock to the
/// other. An operation is one increment, by either node.
template <Side S>
Result time_contended_lock(S& side, Budget budget) {
  Word goal = 0;
  Word turns = 0;
  Word handovers = 0;
  Word left_at = 0;
  Result result = measure_together(side, budget, [&](Word n) {
    goal += n;
    for (bool reached = false; !reached;) {
      side.lock();
      const Word count = side.get_guarded();
      reached = count >= goal;
      if (!reached) {
        side.put_guarded(count + 1);
        ++turns;
        if (count != left_at) ++handovers;
        left_at = count + 1;
      }
      side.unlock();
    }
  });

  if (side.rank() == kTarget) {
    put_to_others(side, kTurns, turns);
    put_to_others(side, kHandovers, handovers);
  }
  side.barrier();
  if (side.rank() == 0) {
    validate(turns + side.load(kTurns) == goal, "an increment under the lock was lost");
    handovers += side.load(kHandovers);
    result.handovers = static_cast<double>(handovers) / static_cast<double>(goal);
  }
  return result;
}

template <Side S>
Result time_block_put(S& side, Budget budget) {
  const std::span<Word> source = side.source();
  std::iota(source.begin(), source.end(), Word{1});
  const Result result = measure_alone(side, budget, [&](Word n) {
    for (Word i = 0; i < n; ++i) {
      side.put_block();
      side.fence(kTarget);
    }
  });
  if (side.rank() == kTarget) {
    validate(std::ranges::equal(side.block(), source), "the block arrived changed");
  }
  return result;
}

}  // namespace farside::cli::bench
