// Times a stream of messages as a ring buffer sends them: a 64-byte payload, then a head, with no
// wait and no Batch. Each sample ends with a global fence. Run it with `farside run -n 2`.

#include <array>
#include <farside/farside.hpp>
#include <iostream>

#include "cli/bench/harness.hpp"

int main() {
  using farside::Word;
  namespace bench = farside::cli::bench;
  return farside::run([](farside::Node& node) {
    constexpr Word kSlots = 1024;
    constexpr Word kMessagesInOperation = 1000;
    using Payload = std::array<Word, 8>;
    farside::Region<Payload> slots(node, "slots", kSlots);
    farside::Region<Word> head(node, "head");
    farside::Barrier done(node, "done");
    bench::pin(node.rank());

    if (node.rank() == 0) {
      Word sent = 0;
      const auto stream = [&](Word n) {
        for (const Word last = sent + n * kMessagesInOperation; sent < last;) {
          node.put(slots.on(1, sent % kSlots), Payload{sent});
          node.put(head.on(1), ++sent);
        }
        node.global_fence();
      };
      const double time = bench::measure(stream, bench::kDefaultBudget).median;
      farside::expect(node.read(head.on(1)) == sent);
      std::cout << time / kMessagesInOperation << " ns a message\n";
    }
    done.arrive_and_wait();
  });
}
