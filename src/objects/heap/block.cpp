#include "objects/heap/block.hpp"

#include <bit>

namespace farside::heaps {
namespace {

Word pack(BlockState state) { return std::bit_cast<Word>(state); }

Word one_pin() { return pack({.pins = 1, .retired = 0, .granules = 0}); }

BlockState unpinned(std::size_t granules) {
  return {.pins = 0, .retired = 0, .granules = granules & BlockState::kMaxGranules};
}

}  // namespace

void Block::open(std::size_t granules) const { add(pack(unpinned(granules))); }

BlockState Block::free(std::size_t likely_granules) const {
  return end_life(likely_granules, false);
}

BlockState Block::retire(std::size_t likely_granules) const {
  return end_life(likely_granules, true);
}

BlockState Block::end_life(std::size_t likely_granules, bool heeds_pins) const {
  node_.global_fence();  // or the unlink, or a put or get on the block, comes after the reuse
  BlockState seen = unpinned(likely_granules);
  while (seen.is_live()) {
    if (heeds_pins && seen.pins != 0) {
      if (try_change(seen, {.pins = seen.pins, .retired = 1, .granules = seen.granules})) break;
    } else if (try_change(seen, {.pins = seen.pins, .retired = 0, .granules = 0})) {
      map_.give_back(start_, start_ + seen.granules);
      break;
    }
  }
  return seen;
}

BlockState Block::pin() const { return add(one_pin()); }

void Block::unpin() const {
  node_.remote_fence(state_.rank());  // or the add overtakes a get of the block; puts it cannot
  BlockState left = add(-one_pin());
  if (--left.pins != 0 || left.retired == 0) return;
  // If this fails, a latecomer has pinned the block, and frees it in its turn.
  if (try_change(left, {})) map_.give_back(start_, start_ + left.granules);
}

bool Block::try_change(BlockState& expected, BlockState desired) const {
  const Word found = node_.compare_swap(state_, pack(expected), pack(desired));
  if (found == pack(expected)) return true;
  expected = std::bit_cast<BlockState>(found);
  return false;
}

BlockState Block::add(Word n) const {
  return std::bit_cast<BlockState>(node_.fetch_add(state_, n));
}

}  // namespace farside::heaps
