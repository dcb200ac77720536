// The life of a block: it is live, then retired if threads still pin it, and then free.

#include <algorithm>
#include <bit>
#include <span>

#include "objects/memory/heap/arena.hpp"

namespace farside::heaps {
namespace {

Word one_pin() { return std::bit_cast<Word>(BlockState{.pins = 1}); }

}  // namespace

BlockState Arena::retire(Block block, std::size_t likely_granules) {
  node_.global_fence();  // or the unlink, or a put or get on the block, comes after the reuse
  const std::size_t granules = std::min(likely_granules, states_.size() - block.start);
  BlockState seen = {.granules = granules & BlockState::kMaxGranules,
                     .tag = block.tag & BlockState::kLastTag};
  while (seen.is_live(block)) {
    BlockState retired = seen;
    retired.retired = 1;
    const bool is_pinned = seen.pins != 0 || seen.recounting != 0;
    if (is_pinned ? try_change(block.start, seen, retired) : try_free(block.start, seen)) break;
  }
  return seen;
}

BlockState Arena::pin(std::size_t start, Pin& pin) {
  pin.slot = hazards_.announce(start);
  const BlockState found = add(start, one_pin());
  pin.is_counted = found.recounting == 0;
  return found;
}

void Arena::unpin(std::size_t start, Pin pin) {
  // Or the add below overtakes an earlier get of the block. It cannot overtake a put.
  node_.remote_fence(states_.rank());
  if (pin.is_counted) {
    BlockState left = add(start, -one_pin());
    // If this fails, another thread has pinned the block since, and frees it when it leaves.
    if (--left.pins == 0 && left.retired != 0 && left.recounting == 0) (void)try_free(start, left);
  }
  hazards_.withdraw(pin.slot);
}

bool Arena::try_free(std::size_t start, BlockState& expected) {
  const Allocator::Scope scope(allocator_);
  const Extent block = Extent::between(start, start + expected.granules);
  const auto is_unchanged = [&] { return try_change(start, expected, expected); };
  if (!allocator_.reserve(std::span(&block, 1), is_unchanged)) return false;
  BlockState freed = {.tag = expected.tag};
  ++freed.tag;
  if (!try_change(start, expected, freed)) return false;
  give_back(block, expected.tag == BlockState::kLastTag);
  return true;
}

bool Arena::try_change(std::size_t start, BlockState& expected, BlockState desired) {
  const Word old = std::bit_cast<Word>(expected);
  const Word found = node_.compare_swap(states_[start], old, std::bit_cast<Word>(desired));
  expected = std::bit_cast<BlockState>(found);
  return found == old;
}

BlockState Arena::add(std::size_t start, Word n) {
  return std::bit_cast<BlockState>(node_.fetch_add(states_[start], n));
}

}  // namespace farside::heaps
