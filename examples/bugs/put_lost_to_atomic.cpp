// A put can land between the read and the write of a remote atomic. Even an add of 0 then writes
// the old value back. A word that meets remote atomics must be stored by one too.
// Reduced from DataManagementLab/RDMA_synchronization.
//
//   farside check -n 3 put_lost_to_atomic [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> word(node, "word");
  if (node.rank() == 0) {
    if (repaired) {
      node.compare_swap(word.on(1), 0, 5);  // in a loop, if the old value is not known
    } else {
      node.put(word.on(1), 5);
    }
    farside::expect(node.read(word.on(1)) == 5, "the store is not lost");
  } else if (node.rank() == 2) {
    node.fetch_add(word.on(1), 0);
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 3, body); }
