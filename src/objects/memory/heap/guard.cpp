// Hazard pointers (Michael, 2004), with the announcements counted at the block's host: pin the
// block, and then see that it is still linked. If so, its retire comes later and finds the pin.

#include <fmt/format.h>

#include <algorithm>

#include "objects/memory/heap/arenas.hpp"

namespace farside {
namespace {

bool is_null_or_marked(Word pointer) {
  return pointer == 0 || is_marked(Remote<std::byte>::unpack(pointer));
}

}  // namespace

Heap::Guard::Guard(Heap& heap, Where where)
    : heap_(heap), heap_lifetime_(heap.arenas_->lifetime()), where_(where) {}

Heap::Guard::~Guard() {
  if (heap_lifetime_.expired()) return;
  const Call call(heap_.object_, "release", where_);
  while (count_ > 0) release_last();
}

const Object& Heap::Guard::object() const {
  if (!heap_lifetime_.expired()) return heap_.object_;
  throw UsageError("the heap of this guard was destroyed; end a guard before its heap");
}

Word Heap::Guard::protect_link(Remote<Word> link, Where where) {
  const Call call(object(), "protect", where, {link.pack()});
  Node& node = heap_.object_.node();
  Word pointer = node.read(link, where);
  auto is_unchanged = [&] {
    const Word before = std::exchange(pointer, node.read(link, where));
    return pointer == before;
  };
  for (;;) {
    if (is_null_or_marked(pointer) ||
        protect_block(pointer, detail::Predicate(is_unchanged), where)) {
      return call.returns(pointer);
    }
  }
}

bool Heap::Guard::protect_block(Word block, detail::Predicate is_linked, Where where) {
  const Call call(object(), "try_protect", where, {block});
  if (count_ == kMaxBlocks) {
    throw UsageError(
        fmt::format("a guard of \"{}\" protects at most {} blocks; release some, or use another",
                    heap_.object_.name(), kMaxBlocks));
  }
  const auto [arena, target] = heap_.arenas_->target_of(block, "protect");
  heaps::BlockState state = arena.pin(target.start, pins_[count_]);
  pins_[count_++].pointer = block;
  if (!is_linked()) {
    release_block(block, where);
    return call.returns(false);
  }
  // The same pointer may have been allocated and linked again since the pin.
  if (!state.is_live(target)) state = arena.state(target.start);
  if (state.is_of(target)) return call.returns(true);
  release_block(block, where);
  heap_.arenas_->refuse(block, "protect", state);
}

void Heap::Guard::release_block(Word block, Where where) {
  const Call call(object(), "release", where, {block});
  if (is_null_or_marked(block)) return;
  const std::span<heaps::Pin> held(pins_.data(), count_);
  const auto found = std::ranges::find(held, block, &heaps::Pin::pointer);
  if (found == held.end()) {
    throw UsageError(fmt::format("this guard of \"{}\" does not protect the pointer {:#x}",
                                 heap_.object_.name(), block));
  }
  std::swap(*found, held.back());
  release_last();
}

void Heap::Guard::release_last() {
  const heaps::Pin pin = pins_[--count_];
  placement::clean_up_on(heap_.object_.node(), Remote<std::byte>::unpack(pin.pointer).rank(), [&] {
    const auto [arena, block] = heap_.arenas_->target_of(pin.pointer, "release");
    arena.unpin(block.start, pin);
  });
}

}  // namespace farside
