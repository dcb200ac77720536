#pragma once

#include "farside/objects/heap.hpp"
#include "objects/heap/free_map.hpp"

namespace farside::heaps {

constexpr std::size_t granules_for(std::size_t bytes) {
  return (bytes + Heap::kGranuleBytes - 1) / Heap::kGranuleBytes;
}

/// Each granule has one of these words, in a table beside the blocks. So a reader may pin a block
/// that has just been freed: that harms no data, and the next block there inherits the pin.
struct BlockState {
  static constexpr Word kMaxGranules = (Word{1} << 30) - 1;

  Word pins : 33;
  Word retired : 1;
  Word granules : 30;  ///< Of the block that starts here; 0 if none does.

  [[nodiscard]] bool is_live() const { return granules != 0 && retired == 0; }
};
static_assert(granules_for(Heap::kMaxBytesPerHost) <= BlockState::kMaxGranules);

/// The life of the block that starts at one granule: live, perhaps retired, and then free. Only
/// remote atomics touch its state, so all nodes agree on the order of a pin and a retire.
class Block {
 public:
  Block(Node& node, Remote<Word> state, const FreeMap& map, std::size_t start)
      : node_(node), state_(state), map_(map), start_(start) {}

  /// Makes a live block of granules that the caller has taken.
  void open(std::size_t granules) const;

  // These two return the state that they found, and do nothing unless it is live. A right guess of
  // the size saves a round trip.

  [[nodiscard]] BlockState free(std::size_t likely_granules) const;
  [[nodiscard]] BlockState retire(std::size_t likely_granules) const;

  /// Returns the state that it found.
  [[nodiscard]] BlockState pin() const;
  /// The last to leave a retired block frees it.
  void unpin() const;

  [[nodiscard]] BlockState state() const { return add(0); }

 private:
  [[nodiscard]] BlockState end_life(std::size_t likely_granules, bool heeds_pins) const;
  [[nodiscard]] bool try_change(BlockState& expected, BlockState desired) const;
  // NOLINTNEXTLINE(modernize-use-nodiscard): `open` has no use for the old state
  BlockState add(Word n) const;

  Node& node_;
  Remote<Word> state_;
  FreeMap map_;
  std::size_t start_;
};

}  // namespace farside::heaps
