#pragma once

#include <optional>
#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"
#include "objects/memory/rome/departures.hpp"

namespace farside::rome {

/// A version, and the slot that it lies in.
struct Tenancy {
  std::size_t slot = 0;
  Word version = 0;
};

/// Counts remote readers into and out of a Rome's slots.
///
/// One word holds the current slot, the low bits of its version, and a count of arrivals. A reader
/// adds to it, and so learns a slot and is counted in it at one stroke. It leaves by a put, since a
/// NIC holds back whatever follows an atomic: each reading thread has a *record* on the host, which
/// it alone writes.
///
/// The count does not say who arrived. So where several nodes read, a thread announces each arrival
/// in its record first, and departs before its next. `Departures` tells the dead from the living by
/// that.
class Gate {
 public:
  static constexpr int kVersionBits = 32;

  /// Tests keep fewer bits of the version, to see them wrap.
  Gate(const Object& rome, Rank host, std::size_t slots, int version_bits, Where where);

  // What a value of the word says.

  [[nodiscard]] static std::size_t slot_in(Word seen);
  [[nodiscard]] bool names(Word seen, Tenancy tenancy) const;

  // A remote reader. Its thread's first call takes a record, which costs a round trip.

  /// Posts an atomic, which leaves the word's value in `seen`.
  Work arrive(Local<Word> seen);
  /// Posts a put. Before the thread arrives again, it must call this or `hold`.
  void depart(std::size_t slot);

  /// Stays in `slot` until some thread of this node calls `release`.
  void hold(std::size_t slot);
  void release(std::size_t slot);

  // The host.

  [[nodiscard]] std::size_t slot() const;
  void move(Tenancy from, Tenancy to);

  /// Whether every remote reader of `slot`, which is not current, has left or is shut out.
  [[nodiscard]] bool have_left(std::size_t slot) { return departures_->have_left(slot); }

 private:
  /// A thread's copy of its record.
  struct Reader {
    std::size_t record = 0;
    std::uint32_t departures = 0;
    std::vector<Visits> visits;  ///< By slot. Empty until the record is taken.
  };

  Reader& this_reader();
  void announce(std::size_t record, std::uint32_t arrival);
  void report(std::size_t slot, std::uint32_t departures, std::int32_t holds);
  [[nodiscard]] Word name_of(Tenancy tenancy) const;

  Node& node_;
  Rank host_;
  Word version_mask_;
  Records records_;
  Region<Word> words_;
  PerThread<Reader> readers_;
  std::optional<Departures> departures_;  ///< On the host.
};

}  // namespace farside::rome
