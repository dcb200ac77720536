// Hazard pointers (Michael, 2004), with the announcements counted at the block's host: pin the
// block, and then see that it is still linked. If so, its retire comes later and finds the pin.

#include <fmt/format.h>

#include <algorithm>

#include "objects/heap/arenas.hpp"

namespace farside {
namespace {

bool leads_nowhere(Word pointer) {
  return pointer == 0 || is_marked(Remote<std::byte>::unpack(pointer));
}

}  // namespace

Heap::Guard::~Guard() {
  const Call call(heap_.object_, "release", where_);
  while (count_ > 0) release_last();
}

Word Heap::Guard::protect_link(Remote<Word> link, Where where) {
  const Call call(heap_.object_, "protect", where, {link.pack()});
  Node& node = heap_.object_.node();
  Word pointer = node.read(link, where);
  auto is_unchanged = [&] {
    const Word before = std::exchange(pointer, node.read(link, where));
    return pointer == before;
  };
  for (;;) {
    if (leads_nowhere(pointer) || protect_block(pointer, detail::Predicate(is_unchanged), where)) {
      return call.returns(pointer);
    }
  }
}

bool Heap::Guard::protect_block(Word block, detail::Predicate is_linked, Where where) {
  const Call call(heap_.object_, "try_protect", where, {block});
  if (count_ == kMaxBlocks) {
    throw UsageError(
        fmt::format("a guard of \"{}\" protects at most {} blocks; release some, or use another",
                    heap_.object_.name(), kMaxBlocks));
  }
  const heaps::Block target = heap_.arenas_->block_at(block, "protect");
  heaps::BlockState state = target.pin();
  blocks_[count_++] = block;
  if (!is_linked()) {
    release_block(block, where);
    return call.returns(false);
  }
  // It may have been freed before the pin, and been allocated and linked again since.
  if (!state.is_live()) state = target.state();
  if (state.granules != 0) return call.returns(true);
  release_block(block, where);
  heap_.arenas_->refuse(block, "protect", state);
}

void Heap::Guard::release_block(Word block, Where where) {
  const Call call(heap_.object_, "release", where, {block});
  if (leads_nowhere(block)) return;
  const std::span<Word> held(blocks_.data(), count_);
  const auto found = std::ranges::find(held, block);
  if (found == held.end()) {
    throw UsageError(fmt::format("this guard of \"{}\" does not protect the pointer {:#x}",
                                 heap_.object_.name(), block));
  }
  std::swap(*found, held.back());
  release_last();
}

void Heap::Guard::release_last() {
  const Word block = blocks_[--count_];
  heap_.object_.node().without_throwing([&] {
    try {
      heap_.arenas_->block_at(block, "release").unpin();
    } catch (const PeerError& error) {
      if (error.rank() != Remote<std::byte>::unpack(block).rank()) throw;  // else the pin is gone
    }
  });
}

}  // namespace farside
