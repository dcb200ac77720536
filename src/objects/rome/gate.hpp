#pragma once

#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"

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
/// NIC holds back whatever follows an atomic: each reading thread has a *seat* on the host, where
/// it alone counts its departures from each slot.
class Gate {
 public:
  static constexpr int kVersionBits = 32;

  /// Tests keep fewer bits of the version, to see them wrap.
  Gate(const Object& rome, Rank host, std::size_t slots, int version_bits, Where where);

  // What a value of the word says.

  [[nodiscard]] static std::size_t slot_in(Word seen);
  [[nodiscard]] bool names(Word seen, Tenancy tenancy) const;

  // A remote reader. Its thread's first call takes a seat, which costs a round trip.

  /// Posts an atomic, which leaves the word's value in `seen`.
  Work arrive(Local<Word> seen);
  /// Posts a put. Any thread may depart for one that arrived.
  void depart(std::size_t slot);

  // The host.

  [[nodiscard]] std::size_t slot() const;

  /// Returns the arrivals so far, at all slots. Counts wrap, so compare them by `have_left` alone.
  Word move(Tenancy from, Tenancy to);

  /// Whether as many have left `slot`, which is not current, as ever arrived in it.
  [[nodiscard]] bool have_left(std::size_t slot, Word arrivals) const;

 private:
  struct Seat {
    Word number = 0;
    std::vector<Word> departures;  ///< Empty until the seat is taken.
  };

  Seat& my_seat();
  [[nodiscard]] Word name_of(Tenancy tenancy) const;
  [[nodiscard]] std::size_t place_of(Word seat, std::size_t slot) const;

  Node& node_;
  Rank host_;
  std::size_t slots_;
  Word version_mask_;
  Region<Word> words_;  ///< The word and the number of seats taken, then the seats.
  PerThread<Seat> seats_;
};

}  // namespace farside::rome
