// A lock-free sorted list whose cells lie in a Heap, spread over the nodes (Harris 2001, with
// Michael's hazard pointers, 2002). No node's CPU serves another.
//
// Each node inserts keys of its own, interleaved with the others', and erases multiples of 3. In
// the end the list holds just the rest, and the heap has all other memory back.
//
//   farside run -n 4 sorted_list
//   farside check -n 2 sorted_list small

#include <farside/farside.hpp>
#include <iostream>
#include <string_view>
#include <utility>
#include <vector>

namespace {

using farside::Heap;
using farside::Remote;
using farside::Word;

class SortedList {
 public:
  SortedList(farside::Node& node, Heap& heap)
      : node_(node), heap_(heap), head_(node, "head", 1, {.hosts = {0}}) {}

  /// False if the key was there.
  bool insert(Word key) {
    for (;;) {
      Heap::Guard guard(heap_);
      const Position at = find(guard, key);
      if (at.found) return false;
      const Pointer fresh = heap_.allocate(Cell{key, at.cell});
      if (heap_.compare_swap(at.link, at.cell, fresh) == at.cell) return true;
      heap_.free(fresh);  // nobody has seen it
    }
  }

  /// False if the key was not there.
  bool erase(Word key) {
    for (;;) {
      Heap::Guard guard(heap_);
      const Position at = find(guard, key);
      if (!at.found) return false;
      // The mark erases the key, and stops readers from going on through this cell.
      const Link onward = at.cell.member(&Cell::next);
      if (heap_.compare_swap(onward, at.next, marked(at.next)) != at.next) continue;
      if (!unlink(at)) find(guard, key);  // which unlinks what it passes
      return true;
    }
  }

  /// For a list that nobody is changing.
  std::vector<Word> keys() {
    std::vector<Word> keys;
    for (Pointer at = node_.read(head_.on(0)); at;) {
      const Cell cell = node_.read(at);
      keys.push_back(cell.key);
      at = cell.next;
    }
    return keys;
  }

 private:
  struct Cell {
    Word key;
    Remote<Cell> next;
  };
  using Pointer = Remote<Cell>;
  using Link = Remote<Pointer>;

  /// `link` pointed to `cell`, and that to `next`.
  struct Position {
    Link link;
    Pointer cell = {};
    Pointer next = {};
    bool found = false;
  };

  /// The first cell whose key is not below `key`. It and the one before it stay protected.
  Position find(Heap::Guard& guard, Word key) {
    Pointer before;
    for (;;) {
      const Link link = before ? before.member(&Cell::next) : head_.on(0);
      const Pointer cell = guard.protect(link);
      if (!cell) return {link};
      if (is_marked(cell)) {  // `before` is being erased, so start again
        guard.release(std::exchange(before, {}));
        continue;
      }
      const Cell seen = node_.read(cell);
      const Position at = {link, cell, unmarked(seen.next), seen.key == key};
      if (is_marked(seen.next)) {
        unlink(at);
        guard.release(cell);
      } else if (seen.key >= key) {
        return at;
      } else {
        guard.release(std::exchange(before, cell));
      }
    }
  }

  /// Whoever takes a marked cell out of the list retires it.
  bool unlink(const Position& at) {
    if (heap_.compare_swap(at.link, at.cell, at.next) != at.cell) return false;
    heap_.retire(at.cell);
    return true;
  }

  farside::Node& node_;
  Heap& heap_;
  farside::Region<Pointer> head_;
};

void fill_and_thin(farside::Node& node, Word rounds) {
  constexpr std::size_t kHeapBytes = 1 << 16;
  Heap heap(node, "heap", {.bytes_per_host = kHeapBytes});
  SortedList list(node, heap);
  farside::Barrier done(node, "done");

  const auto nodes = static_cast<Word>(node.size());
  for (auto key = static_cast<Word>(node.rank()); key < rounds * nodes; key += nodes) {
    farside::expect(list.insert(key), "a new key goes in");
    if (key % 3 == 0) farside::expect(list.erase(key), "and is found");
  }
  done.arrive_and_wait();
  if (node.rank() != 0) return;

  std::vector<Word> kept;
  for (Word key = 0; key < rounds * nodes; ++key) {
    if (key % 3 != 0) kept.push_back(key);
  }
  farside::expect(list.keys() == kept, "the list holds the other keys, in order");
  std::size_t taken = 0;
  for (const farside::Rank host : heap.hosts()) taken += kHeapBytes - heap.free_bytes(host);
  farside::expect(taken == kept.size() * Heap::kGranuleBytes, "every erased cell is free");
  std::cout << kept.size() << " keys are left on " << nodes << " node(s), and no cell is lost\n";
}

}  // namespace

int main(int argc, char** argv) {
  const bool small = argc == 2 && std::string_view(argv[1]) == "small";
  if (argc != 1 && !small) {
    std::cerr << "usage: sorted_list [small]\n";
    return 2;
  }
  return farside::run([small](farside::Node& node) { fill_and_thin(node, small ? 1 : 200); });
}
