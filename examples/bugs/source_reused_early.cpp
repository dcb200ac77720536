// A zero-copy put reads its source at some time before its completion. If the source is reused
// sooner, the new contents may be sent.
// Reduced from chapel-lang/chapel#26160.
//
//   farside check -n 2 source_reused_early [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> inbox(node, "inbox");
  const farside::Buffer<Word> source(node);
  if (node.rank() == 0) {
    source.local().store(1);
    const farside::Work put = node.put(inbox.on(1), source.local());
    if (repaired) node.wait(put);
    source.local().store(2);
    node.wait(put);
  } else {
    node.await([&] { return inbox.local().load() != 0; });
    farside::expect(inbox.local().load() == 1, "the first contents arrive");
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 2, body); }
