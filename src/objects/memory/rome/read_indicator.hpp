#pragma once

#include <optional>
#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"
#include "objects/memory/rome/drain_tracker.hpp"

namespace farside::rome {

/// A version, and the slot that it lies in.
struct VersionSlot {
  std::size_t slot = 0;
  Word version = 0;
};

/// Counts remote readers into and out of a Rome's slots.
///
/// The ingress word holds the current slot, the low bits of its version, and a count of arrivals. A
/// reader adds to it, and so learns a slot and is counted in it by one atomic. It departs by a put,
/// since a NIC holds back whatever follows an atomic. For that, each reading thread has a row on
/// the host, which it alone writes.
///
/// The count does not say who arrived. So where several nodes read, a thread announces each arrival
/// in its row first, and departs before its next. That lets `DrainTracker` tell the dead from the
/// living.
class ReadIndicator {
 public:
  static constexpr int kVersionBits = 32;

  /// Tests keep fewer bits of the version, to see them wrap.
  ReadIndicator(const Object& rome, Rank host, std::size_t slots, int version_bits, Where where);

  // These decode a value of the ingress word.

  [[nodiscard]] static std::size_t slot_in(Word seen);
  [[nodiscard]] bool names(Word seen, VersionSlot place) const;

  // For a remote reader. Its thread's first call takes a row, which costs a round trip.

  /// Posts an atomic, which leaves the word's value in `seen`.
  Work arrive(Local<Word> seen);
  /// Posts a put. Before the thread arrives again, it must call this or `hold`.
  void depart(std::size_t slot);

  /// Stays in `slot` until some thread of this node calls `release`.
  void hold(std::size_t slot);
  void release(std::size_t slot);

  // For the host: the current slot, and making another one current.

  [[nodiscard]] std::size_t slot() const;
  void move(VersionSlot from, VersionSlot to);

  /// Whether every remote reader of `slot`, which is not current, has left or is shut out.
  [[nodiscard]] bool has_drained(std::size_t slot) { return drain_tracker_->has_drained(slot); }

 private:
  /// A thread's copy of its row.
  struct Reader {
    std::size_t row = 0;
    std::uint32_t departures = 0;
    std::vector<SlotCounts> counts;  ///< By slot. Empty until the row is taken.
  };

  Reader& this_reader();
  void announce(std::size_t row, std::uint32_t arrival);
  void report(std::size_t slot, std::uint32_t departures, std::int32_t holds);
  [[nodiscard]] Word encode(VersionSlot place) const;

  Node& node_;
  Rank host_;
  Word version_mask_;
  ReaderTable table_;
  Region<Word> words_;
  PerThread<Reader> readers_;
  std::optional<DrainTracker> drain_tracker_;  ///< On the host.
};

}  // namespace farside::rome
