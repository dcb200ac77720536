// A barrier signals first and flushes afterwards. Node 3 hears of node 0 only through others, so it
// can leave while node 0's put is still on its way.
// Reduced from Sandia-OpenSHMEM/SOS#115.
//
//   farside check -n 4 barrier_flushes_late [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> x(node, "x");
  const Region<Word> signals(node, "signals", 2);
  if (node.rank() == 0) node.put(x.on(3), 1);

  if (repaired) node.global_fence();
  for (const std::size_t stage : {0U, 1U}) {
    node.put(signals.on((node.rank() + (1 << stage)) % node.size(), stage), 1);
    node.await([&] { return signals.local(stage).load() == 1; });
  }
  if (!repaired) node.global_fence();

  if (node.rank() == 3) farside::expect(x.local().load() == 1, "the put precedes the barrier");
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 4, body); }
