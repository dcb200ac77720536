#pragma once

// The work of each row, written once for all sides. Every node calls a workload, on a fresh side;
// the result that counts is node 0's.

#include <algorithm>
#include <numeric>
#include <span>

#include "cli/bench/harness.hpp"
#include "cli/bench/side.hpp"

namespace farside::cli::bench {

template <Side S>
Result time_put(S& side, Budget budget) {
  const auto word = side.at(kTarget, kData);
  Word sent = 0;
  const Result result = measure_alone(side, budget, [&](Word n) {
    for (Word value = sent + 1, last = sent + n; value <= last; ++value) {
      side.put(word, value);
      side.fence(kTarget);
    }
    sent += n;
  });
  if (side.rank() == 0) validate(side.get(word) == sent, "the last put did not land");
  return result;
}

template <Side S>
Result time_get(S& side, Budget budget) {
  constexpr Word kValue = 0x0123'4567'89ab'cdef;
  const auto word = side.at(kTarget, kData);
  if (side.rank() == 0) put_to_others(side, kData, kValue);
  return measure_alone(side, budget, [&](Word n) {
    Word sum = 0;
    for (Word i = 0; i < n; ++i) sum += side.get(word);
    validate(sum == n * kValue, "a get returned a wrong value");
  });
}

template <Side S>
Result time_fetch_add(S& side, Budget budget) {
  const auto word = side.at(kTarget, kData);
  Word added = 0;
  return measure_alone(side, budget, [&](Word n) {
    Word old = 0;
    for (Word i = 0; i < n; ++i) old = side.fetch_add(word, 1);
    added += n;
    validate(old + 1 == added, "a fetch-add was lost");
  });
}

/// An operation is one way: half a round trip. A wrong value would never be answered.
template <Side S>
Result time_ping_pong(S& side, Budget budget) {
  const bool serves = side.rank() == 0;
  const auto other = side.at(1 - side.rank(), kData);
  Word played = 0;
  Result result = measure_together(side, budget, [&](Word n) {
    for (Word ball = played + 1, last = played + n; ball <= last; ++ball) {
      if (serves) side.signal(other, ball);
      side.await(kData, ball);
      if (!serves) side.signal(other, ball);
    }
    played += n;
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
