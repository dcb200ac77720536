#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "objects/memory/allocator/pool.hpp"

namespace farside::allocator {

/// The free runs that a search is for.
struct Wanted {
  std::size_t shortest = 1;
  std::size_t longest = SIZE_MAX;  ///< The search stops at a longer one, which is cut to this.
  std::size_t from_word = 0;
};

/// Which granules of one host are taken, a bit each, changed by remote atomics only. Neighbouring
/// free granules are one run, whoever freed them. A search notes the longest run of each page that
/// it reads, so that later ones can pass over it. Used by one thread.
class FreeMap {
 public:
  /// What the first and the last word of an extent are thought to hold.
  struct Edges {
    Word first = 0;
    Word last = 0;
  };

  FreeMap(const Pool& pool, Rank host);

  /// Is shown a run, and perhaps some words of the map from the run's first on.
  using Accept = std::function<bool(Extent run, std::span<const Word> words)>;

  /// Shows `accept` the runs in ascending order, until it returns true. It takes nothing.
  void search(Wanted wanted, const Accept& accept);

  /// Takes all of `run` or nothing. A right guess saves a round trip, and a wrong one is corrected.
  [[nodiscard]] bool claim(Extent run, Edges& guess);

  /// Others can take them once this thread has passed a global fence.
  void release(std::span<const Extent> extents);

  /// Has every page read again. A thread that died in `release` may have left a note standing.
  void void_all_notes();

  [[nodiscard]] bool is_free(Extent extent) const;
  void read(std::span<Word> to, std::size_t first_word) const;

 private:
  struct Note;

  static bool rules_out(std::span<const Note> notes, std::size_t page, std::size_t granules);
  void renew(std::size_t page, Note old, std::size_t longest, bool ends_free);
  void void_note(std::size_t page);
  bool claim_word(std::size_t word, Word mask, Word& guess);
  bool claim_words(std::size_t first, std::size_t end, std::vector<Extent>& won);

  Node& node_;
  RemoteSpan<Word> bits_;
  RemoteSpan<Word> notes_;
  std::size_t granules_;
  std::size_t page_words_;
  Buffer<Word> discard_;                 ///< Where results land that nobody reads.
  std::optional<Buffer<Word>> results_;  ///< Of the swaps of a long claim.
};

}  // namespace farside::allocator
