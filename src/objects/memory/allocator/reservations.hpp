#pragma once

#include <array>
#include <cstddef>

#include "objects/memory/allocator/pool.hpp"

namespace farside::allocator {

/// A word of a thread's row of reservations on a host. Only remote atomics change it.
struct Reservation {
  [[nodiscard]] Extent extent() const { return Extent::between(start, Word{start} + granules); }

  Word start : 32 = 0;
  Word granules : 29 = 0;
  Word busy : 1 = 0;       ///< The thread may have any granule reserved.
  Word awaited : 1 = 0;    ///< A collector waits for it to stop being busy.
  Word must_mark : 1 = 0;  ///< A collection is under way, so the thread must mark what it takes.
};

/// Whether an extent is all that a call reserves, or one of several pieces.
enum class Part : bool { kWhole, kPiece };

/// Tells a collector which taken granules one thread may have outside the object's structure. As
/// with a hazard pointer, the thread announces them before it takes them, from the map or from the
/// structure. A short extent is named in the thread's row, and stays there until another replaces
/// it. For any other extent the thread says that it is busy, until its call ends.
class Reservations {
 public:
  /// The words of a row that are in use: two that name extents, and one that says busy.
  static constexpr std::size_t kWords = 3;

  Reservations(const Pool& pool, Rank host);

  /// Announces an extent that the thread is about to take. A whole one replaces the last whole one,
  /// unless that is kept. Pieces add up. During a collection it calls `is_there`, since a dead
  /// thread may have taken the extent, and returns false if that does.
  [[nodiscard]] bool announce(Extent extent, Part part, detail::Predicate is_there);

  // Announces a whole extent without waiting. The thread may post the atomic that takes it from the
  // structure right behind. When both are done it passes on the `result`, and whether it has taken
  // it.

  [[nodiscard]] bool can_post(Extent extent) const;
  void post(Extent extent, Local<Word> result);
  void finish(Word result, bool has_taken);

  // Starts or stops being busy without waiting. That may fail, and is then made up for when a piece
  // is announced or the call ends.

  Work post_busy(bool busy, Local<Word> result);
  void finish_busy(bool busy, Word result);

  /// The last whole extent stays announced until the next one is kept.
  void keep() { next_ ^= 1; }

  [[nodiscard]] bool is_busy() const { return seen_[kBusyWord].busy != 0; }
  void end_call();
  /// Clears the row. The thread must be using none of its extents.
  void withdraw_all();

 private:
  static constexpr std::size_t kBusyWord = 2;

  void change(std::size_t word, Reservation desired);
  void mark(Extent extent);

  Node& node_;
  RemoteSpan<Word> row_;
  RemoteSpan<Word> marks_;
  std::size_t longest_named_;
  std::array<Reservation, kWords> seen_ = {};
  std::array<bool, kWords> is_known_ = {};  ///< Only a collector's bits may differ from `seen_`.
  Word posted_busy_from_ = 0;
  std::size_t next_ = 0;
};

}  // namespace farside::allocator
