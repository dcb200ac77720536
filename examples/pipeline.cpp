// Rank 0 streams orders through a ring. Each other node prices its share of them, and adds that to
// a total on rank 0 under a lock. After a barrier, the total is complete.
//
//   farside check -n 4 -- pipeline               explores the code of the three objects
//   farside check -n 4 --abstract -- pipeline    explores only what they promise, which is far less

#include <array>
#include <farside/farside.hpp>
#include <mutex>

namespace {

using farside::Word;

constexpr std::array<Word, 3> kOrders = {3, 5, 8};

Word price_of(Word order) { return 10 * order; }

Word price_share(farside::Node& node, farside::RingBuffer& orders) {
  Word share = 0;
  for (int number = 0; number < std::ssize(kOrders); ++number) {
    Word order = 0;
    orders.receive(std::as_writable_bytes(std::span(&order, 1)));
    if (1 + number % (node.size() - 1) == node.rank()) share += price_of(order);
  }
  return share;
}

}  // namespace

int main() {
  return farside::run([](farside::Node& node) {
    farside::expect(node.size() > 1, "a pipeline needs 2 nodes or more");
    farside::RingBuffer orders(node, "orders", {.writer = 0, .capacity = 256});
    farside::Region<Word> total(node, "total", 1, {.hosts = {0}});
    farside::NodeLock lock(node, "lock", {.home = 0});
    farside::Barrier done(node, "done");

    if (node.rank() == 0) {
      for (const Word& order : kOrders) orders.send(std::as_bytes(std::span(&order, 1)));
    } else {
      const Word share = price_share(node, orders);
      std::scoped_lock guard(lock);
      node.put(total.on(0), node.read(total.on(0)) + share);
    }
    done.arrive_and_wait();
    if (node.rank() == 0) farside::expect(total.local().load() == 160, "every order counts once");
  });
}
