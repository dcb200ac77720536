#pragma once

// What remote readers write on a Rome's host. Each thread has a record: a word for each slot, and
// then its announcement. All counts wrap.

#include <cstddef>
#include <cstdint>

#include "farside/types.hpp"

namespace farside::rome {

/// The width of the gate's count of arrivals.
inline constexpr int kCountBits = 24;

/// One thread's dealings with one slot.
struct Visits {
  std::uint32_t departures = 0;
  std::uint32_t holds = 0;  ///< Less those that it released, which other threads may have begun.
};

/// Put ahead of an arrival.
struct alignas(Word) Announcement {
  std::uint32_t arrival = 0;  ///< One more than the thread's departures so far.
  Rank rank_plus_one = 0;

  friend bool operator==(const Announcement&, const Announcement&) = default;
};

/// Where all that lies among the gate's words.
struct Records {
  static constexpr std::size_t kGate = 0;
  static constexpr std::size_t kTaken = 1;  ///< The number of records in use.
  static constexpr std::size_t kLineWords = 8;

  std::size_t slots;
  std::size_t nodes;    ///< The participants other than the host.
  std::size_t threads;  ///< Of each.

  /// If one node reads, every arrival is known to be its own.
  [[nodiscard]] bool are_announced() const { return nodes > 1; }

  /// A thread that follows an ended one inherits its record, so these never run out.
  [[nodiscard]] std::size_t most() const { return nodes * threads; }
  [[nodiscard]] std::size_t words() const { return visits(most(), 0); }

  /// Each record has cache lines of its own.
  [[nodiscard]] std::size_t visits(std::size_t record, std::size_t slot) const {
    return (1 + record * (slots / kLineWords + 1)) * kLineWords + slot;
  }
  [[nodiscard]] std::size_t announcement(std::size_t record) const { return visits(record, slots); }
};

}  // namespace farside::rome
