#pragma once

#include <optional>

#include "farside/object.hpp"
#include "objects/bitmap.hpp"
#include "objects/kv/scratch.hpp"

namespace farside::kv {

/// Hands out the granules of one host, by remote atomics on a bitmap. A record may lie in several
/// extents, so every free granule serves any size, and no pattern of use wears the heap out.
class Heap {
 public:
  Heap(Node& node, RemoteSpan<Word> bitmap, std::size_t granules);

  static std::size_t bitmap_words(std::size_t granules) { return bitmap::words_for(granules); }

  /// Fills `scratch.extents()` with room for `words` words and their links, or returns false.
  bool allocate(Scratch& scratch, std::size_t words);

  /// Others can take `extent` once this thread has passed a global fence.
  void release(Scratch& scratch, Extent extent);

  /// Releases `extent`, or keeps it as this thread's spare if it is small: an overwrite then needs
  /// no atomic on the bitmap.
  void recycle(Scratch& scratch, Extent extent);
  void release_spare(Scratch& scratch);

 private:
  class Holding;

  struct Seat {
    std::optional<std::size_t> cursor;  ///< The word of the bitmap at which a search starts.
    Extent spare;
  };

  void gather(Scratch& scratch, Holding& holding);
  bool take_run(Scratch& scratch, Holding& holding, std::size_t& cursor, std::size_t window,
                std::size_t enough);
  void claim(Scratch& scratch, Holding& holding, Extent run, std::span<const Word> seen);

  Node& node_;
  RemoteSpan<Word> bitmap_;
  std::size_t granules_;
  PerThread<Seat> seats_;
};

}  // namespace farside::kv
