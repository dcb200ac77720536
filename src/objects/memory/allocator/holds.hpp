#pragma once

#include <array>
#include <cstddef>

#include "objects/memory/allocator/pool.hpp"

namespace farside::allocator {

/// A word of a thread's row on a host. Only compare-swaps change it.
struct Hold {
  Word start : 32 = 0;
  Word granules : 29 = 0;
  Word busy : 1 = 0;     ///< The thread may hold anything.
  Word awaited : 1 = 0;  ///< A collector waits for it to stop being busy.
  Word watched : 1 = 0;  ///< A collection is under way, so the thread must mark what it takes.
};

enum class Part : bool { kWhole, kPiece };

/// Tells a collector which taken granules one thread may hold outside the object's structure. As
/// with a hazard pointer, the thread announces them before it takes them, from the map or from the
/// structure. A short extent is named in its row, and stays there until another replaces it. For
/// any other the thread is busy until its call ends.
class Holds {
 public:
  /// The words of a row that are in use: two that name extents, and one that says busy.
  static constexpr std::size_t kWords = 3;

  Holds(const Pool& pool, Rank host);

  /// Announces an extent that the thread is about to take. A whole one replaces the last whole one,
  /// unless that is kept. Pieces add up. During a collection it asks whether the extent `is_there`
  /// still, since a dead thread may have taken it. If not, it returns false.
  [[nodiscard]] bool announce(Extent extent, Part part, detail::Predicate is_there);
  /// The last whole extent stays announced until the next one is kept.
  void keep() { next_ ^= 1; }

  [[nodiscard]] bool is_busy() const { return seen_[kBusyWord].busy != 0; }
  void end_call();
  /// For a thread that holds nothing.
  void withdraw_all();

 private:
  static constexpr std::size_t kBusyWord = 2;

  void change(std::size_t word, Hold desired);
  void mark(Extent extent);

  Node& node_;
  RemoteSpan<Word> row_;
  RemoteSpan<Word> marks_;
  std::size_t longest_named_;
  std::array<Hold, kWords> seen_ = {};
  std::size_t next_ = 0;
};

}  // namespace farside::allocator
