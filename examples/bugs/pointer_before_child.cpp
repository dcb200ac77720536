// A tree's new child is on one node and its parent on another. Waiting for the put of the child
// does not keep the pointer from landing first, so a reader follows it to empty memory.
// Reduced from thustorage/Sherman#23.
//
//   farside check -n 4 pointer_before_child [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> child(node, "child");
  const Region<farside::Remote<Word>> pointer(node, "pointer");
  if (node.rank() == 0) {
    node.wait(node.put(child.on(1), 1));
    if (repaired) node.global_fence(1);
    node.put(pointer.on(2), child.on(1));
  } else if (node.rank() == 3) {
    const farside::Remote<Word> found = node.read(pointer.on(2));
    if (found) farside::expect(node.read(found) == 1, "the child is filled in");
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 4, body); }
