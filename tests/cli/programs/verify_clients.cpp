// `clients NAME`: the programs that the tests of `farside check --abstract` check.

#include <farside/farside.hpp>
#include <map>

namespace {

using farside::Node;
using farside::Word;

/// Rank 0 writes to rank 1's memory, and rank 1 reads it, both under the lock.
template <class Lock>
void hand_over(Node& node) {
  farside::Region<Word> data(node, "data", 2);
  Lock lock(node, "lock");
  lock.lock();
  if (node.rank() == 0) {
    node.put(data.on(1, 0), 1);
    node.put(data.on(1, 1), 1);
  } else {
    const Word first = data.local(0).load();
    farside::expect(first == data.local(1).load(), "both or neither");
  }
  lock.unlock();
}

void stuck(Node& node) {
  farside::Barrier barrier(node, "phase");
  if (node.rank() == 1) barrier.arrive_and_wait();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)(Node&)> clients = {
      {"weak", hand_over<farside::WeakLock>},
      {"strong", hand_over<farside::StrongLock>},
      {"stuck", stuck}};
  return farside::run(clients.at(argv[1]));
}
