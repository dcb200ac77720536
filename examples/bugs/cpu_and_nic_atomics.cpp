// Remote atomics are atomic only against each other. The home's CPU can add between the read and
// the write of a remote add, and is then overwritten. The home must go through its NIC too.
// Reduced from open-mpi/ompi#14407.
//
//   farside check -n 2 cpu_and_nic_atomics [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> count(node, "count");
  farside::Barrier done(node, "done");
  if (node.rank() == 0 && !repaired) {
    count.local().fetch_add(1);
  } else {
    node.fetch_add(count.on(0), 1);
  }
  done.arrive_and_wait();
  if (node.rank() == 0) farside::expect(count.local().load() == 2, "both adds count");
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 2, body); }
