#pragma once

#include <array>
#include <cstddef>

#include "objects/allocator/pool.hpp"

namespace farside::allocator {

/// A word of a thread's row on a host. Only compare-swaps change it.
struct Hold {
  Word start : 32;
  Word granules : 29;
  Word busy : 1;     ///< The thread may hold anything.
  Word awaited : 1;  ///< A collector waits for it to stop being busy.
  Word watched : 1;  ///< A collection is under way, so the thread must mark what it takes.
};

/// Tells a collector which taken granules one thread may hold outside the object's structure. As
/// with a hazard pointer, the thread announces them before it takes them, from the map or from the
/// structure. A short extent is named in its row, and stays there until another replaces it. For
/// any other the thread is busy until its call ends.
class Holds {
 public:
  /// The words of a row that are in use: two that name extents, and one that says busy.
  static constexpr std::size_t kWords = 3;

  Holds(const Pool& pool, Rank host);

  /// Replaces the last announcement, unless that is kept.
  void announce(Extent extent);
  /// The last announcement stands until the next one is kept.
  void keep() { next_ ^= 1; }
  /// Adds to the announcements of this call, however many they are.
  void announce_piece(Extent extent);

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
