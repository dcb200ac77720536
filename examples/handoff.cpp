#include <farside/farside.hpp>

int main() {
  return farside::run([](farside::Node& node) {
    farside::Region<farside::Word> data(node, "data");
    farside::Region<farside::Word> ready(node, "ready");
    if (node.rank() == 0) {
      node.wait(node.put(data.on(1), 42));  // store the data on node 1
      node.put(ready.on(2), 1);             // then tell node 2
    } else if (node.rank() == 2) {
      node.await([&] { return ready.local().load() == 1; });
      farside::expect(node.read(data.on(1)) == 42);
    }
  });
}
