// A put may overtake an earlier get, even to the same word on the same queue pair. The get then
// returns what the put wrote.
// Reduced from openucx/ucx#7215.
//
//   farside check -n 2 put_overtakes_get [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> x(node, "x");
  const farside::Buffer<Word> old(node);
  if (node.rank() != 0) return;
  farside::Work work = node.get(old.local(), x.on(1));
  if (repaired) node.remote_fence(1);
  work |= node.put(x.on(1), 1);
  node.wait(work);
  farside::expect(old.local().load() == 0, "the get returns the old value");
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 2, body); }
