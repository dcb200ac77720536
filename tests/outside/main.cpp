#include <farside/farside.hpp>

int main() {
  return farside::run([](farside::Node& node) {
    farside::expect(node.size() == 3, "the launcher started three nodes");
    farside::Region<farside::Word> arrivals(node, "arrivals");
    node.fetch_add(arrivals.on(0), 1);
    node.await([&] { return node.read(arrivals.on(0)) == 3; });
  });
}
