// Two-node programs that each lean on one of Heap's fences. tests/spec/mutants runs them.

#pragma once

#include "farside/expect.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/heap.hpp"
#include "farside/region.hpp"

namespace farside::testing::heap_races {

inline constexpr Word kOld = 1;
inline constexpr Word kNew = 2;

/// Node 0 hosts a heap of one block, which holds kOld. Node 1 hosts a link to it.
struct OneBlock {
  explicit OneBlock(Node& on)
      : node(on),
        heap(node, "heap", {.bytes_per_host = Heap::kGranuleBytes, .hosts = {0}}),
        links(node, "links"),
        link(links.on(1)),
        flags(node, "flags"),
        next(node, "next") {
    if (node.rank() == 0) node.put(link, heap.allocate(kOld));
    next.arrive_and_wait();
  }

  /// Allocates the block again, if it is free.
  Remote<Word> reuse() {
    try {
      return heap.allocate(kNew);
    } catch (const HeapFullError&) {
      return {};
    }
  }

  /// With a put that it does not wait for.
  Remote<Word> unlink() const {
    const Remote<Word> block = node.read(link);
    node.put(link, Remote<Word>());
    return block;
  }

  void tell(Rank rank) const { node.put(flags.on(rank), 1); }
  void listen() const {
    node.await([&] { return flags.local().load() == 1; });
  }

  Node& node;
  Heap heap;
  Region<Remote<Word>> links;
  Remote<Remote<Word>> link;
  Region<Word> flags;
  Barrier next;
};

/// The reader's get and put are still in flight when its guard ends.
inline void a_reader_leaves_without_waiting(Node& node) {
  OneBlock world(node);
  Remote<Word> reused;
  if (node.rank() == 0) {
    world.heap.retire(world.unlink());
    reused = world.reuse();
    observe("reused", reused ? 1 : 0);
  } else if (node.rank() == 1) {
    const Buffer<Word> copy(node);
    Work get;
    {
      Heap::Guard guard(world.heap);
      if (const Remote<Word> block = guard.protect(world.link)) {
        node.put(block, kOld);
        get = node.get(copy.local(), block);
      }
    }
    node.wait(get);
    expect(copy.local().load() != kNew, "a get does not see the next owner's value");
  }
  world.next.arrive_and_wait();
  if (reused) expect(node.read(reused) == kNew, "no late put lands in a reused block");
  if (node.rank() == 0 && !reused) expect(bool(world.reuse()), "the last to leave frees it");
}

/// The unlink is a put to another node than the block's host.
inline void a_reader_comes_after_the_retire(Node& node) {
  OneBlock world(node);
  if (node.rank() == 0) {
    world.heap.retire(world.unlink());
    world.reuse();
  } else if (node.rank() == 1) {
    Heap::Guard guard(world.heap);
    const Remote<Word> block = guard.protect(world.link);
    if (block) expect(node.read(block) == kOld, "a protected block is not recycled");
  }
}

/// The block is a small share of its heap, so that no later atomic of `free` stands for the fence.
inline void a_node_hears_of_free_room(Node& node) {
  constexpr std::size_t kBytes = 256 * Heap::kGranuleBytes;
  Heap heap(node, "heap", {.bytes_per_host = kBytes, .hosts = {0}});
  const Region<Word> is_free(node, "is free");
  if (node.rank() == 0) {
    heap.free(heap.allocate(kOld));
    node.put(is_free.on(1), 1);
  } else if (node.rank() == 1) {
    node.await([&] { return is_free.local().load() == 1; });
    expect(heap.free_bytes(0) == kBytes, "room is there when free returns");
  }
}

inline void a_node_hears_of_a_mark(Node& node) {
  OneBlock world(node);
  if (node.rank() == 1) {
    const Remote<Word> block = node.read(world.link);
    world.heap.compare_swap(world.link, block, marked(block));
    world.tell(0);
  } else if (node.rank() == 0) {
    world.listen();
    expect(is_marked(node.read(world.link)), "a swap has landed when it returns");
  }
}

}  // namespace farside::testing::heap_races
