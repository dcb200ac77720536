#pragma once

// The table that remote readers write on a Rome's host. Each thread has a row: a word of counts for
// each slot, and then its announcement. All counts wrap.

#include <cstddef>
#include <cstdint>

#include "farside/types.hpp"

namespace farside::rome {

/// The width of the ingress word's count of arrivals.
inline constexpr int kCountBits = 24;

/// What one thread has done in one slot. A hold is a pin that outlasts its departure.
struct SlotCounts {
  std::uint32_t departures = 0;
  std::uint32_t holds = 0;  ///< Holds begun, less holds released, which may be another thread's.
};

/// What a thread puts in its row just before it arrives.
struct alignas(Word) AnnouncedArrival {
  std::uint32_t arrival = 0;  ///< One more than the thread's departures so far.
  Rank rank_plus_one = 0;

  friend bool operator==(const AnnouncedArrival&, const AnnouncedArrival&) = default;
};

/// The layout of the table, in words.
struct ReaderTable {
  static constexpr std::size_t kIngress = 0;
  static constexpr std::size_t kRowsTaken = 1;  ///< The number of rows in use.
  static constexpr std::size_t kLineWords = 8;

  std::size_t slots;
  std::size_t nodes;    ///< The participants other than the host.
  std::size_t threads;  ///< On each of those.

  /// If one node reads, every arrival is known to be its own.
  [[nodiscard]] bool are_announced() const { return nodes > 1; }

  /// A thread that follows an ended one inherits its row, so these never run out.
  [[nodiscard]] std::size_t max_rows() const { return nodes * threads; }
  [[nodiscard]] std::size_t words() const { return counts(max_rows(), 0); }

  /// Each row has cache lines of its own.
  [[nodiscard]] std::size_t counts(std::size_t row, std::size_t slot) const {
    return (1 + row * (slots / kLineWords + 1)) * kLineWords + slot;
  }
  [[nodiscard]] std::size_t announcement(std::size_t row) const { return counts(row, slots); }
};

}  // namespace farside::rome
