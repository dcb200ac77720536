// A put's completion says that the target's NIC has it, not that it is in the target's memory. News
// of it that takes another route can arrive first.
// Reduced from openucx/ucx#9653.
//
//   farside check -n 3 completion_is_not_arrival [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  const Region<Word> data(node, "data");
  const Region<Word> news(node, "news");
  if (node.rank() == 0) {
    node.wait(node.put(data.on(1), 1));
    if (repaired) node.global_fence(1);
    node.put(news.on(2), 1);
    return;
  }
  node.await([&] { return news.local().load() == 1; });
  if (node.rank() == 2) node.put(news.on(1), 1);
  if (node.rank() == 1) farside::expect(data.local().load() == 1, "the data is here");
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 3, body); }
