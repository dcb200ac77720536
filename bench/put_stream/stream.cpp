// Times a stream of messages as a ring buffer sends them: a 64-byte payload, then a head, with no
// wait and no Batch. Each sample ends with a global fence. Run it with `farside run -n 2`.

#include <array>
#include <farside/farside.hpp>
#include <iostream>

#include "cli/bench/harness.hpp"

int main() {
  using namespace farside;
  return run([](Node& node) {
    constexpr Word kSlots = 1024;
    constexpr Word kMessagesInOperation = 1000;
    using Payload = std::array<Word, 8>;
    Region<Payload> slots(node, "slots", kSlots);
    Region<Word> head(node, "head");
    Barrier done(node, "done");
    cli::bench::pin(node.rank());

    if (node.rank() == 0) {
      Word sent = 0;
      const auto stream = [&](Word n) {
        for (const Word last = sent + n * kMessagesInOperation; sent < last;) {
          node.put(slots.on(1, sent % kSlots), Payload{sent});
          node.put(head.on(1), ++sent);
        }
        node.global_fence();
      };
      const double time = cli::bench::measure(stream, cli::bench::kDefaultBudget).median;
      expect(node.read(head.on(1)) == sent);
      std::cout << time / kMessagesInOperation << " ns a message\n";
    }
    done.arrive_and_wait();
  });
}
