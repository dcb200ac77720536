#pragma once

#include <functional>
#include <vector>

#include "checks.hpp"
#include "farside/farside.hpp"

namespace farside::testing {

/// A ticket lock on one node. Each thread takes it twice, and `finish` is given the order in which
/// they did, as decimal digits. 4 threads make 2,520 executions, 5 make 113,400, and 8 too many.
inline Body ticket_lock(
    Word threads, const std::function<void(Word)>& finish = [](Word) {}) {
  return [=](Node& node) {
    Region<Word> next(node, "next");
    Region<Word> serving(node, "serving");
    Region<Word> order(node, "order");
    std::vector<Thread> workers;
    for (Word digit = 1; digit <= threads; ++digit) {
      workers.push_back(node.spawn([&, digit] {
        for (int round = 0; round < 2; ++round) {
          const Word ticket = next.local().fetch_add(1);
          node.await([&] { return serving.local().load() == ticket; });
          order.local().store(10 * order.local().load() + digit);
          serving.local().store(ticket + 1);
        }
      }));
    }
    workers.clear();
    finish(order.local().load());
  };
}

}  // namespace farside::testing
