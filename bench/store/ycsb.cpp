// YCSB on KvStore. Every node is a host and a client, and makes one call at a time.
//
//   farside run -n 2 store_ycsb ycsb-a-zipfian MILLISECONDS

#include <iostream>

#include "loading.hpp"
#include "row_main.hpp"

namespace farside::cli::bench {
namespace {

void time_row(Node& node, const char* row, Budget budget) {
  const std::vector<Operation> stream = stream_of(row);
  KvStore store(node, "store", options_for(kKeys, node.size()));
  Barrier barrier(node, "barrier");
  Region<Word> decision(node, "decision");
  pin(node.rank());
  load(store, kKeys, node.rank(), node.size());

  std::size_t next = stream.size() / node.size() * node.rank();
  std::string value;
  const auto perform = [&](Word runs) {
    bool valid = true;
    for (Word done = 0; done < runs * kRun; ++done) {
      const auto& [record, is_put] = stream[next];
      if (++next == stream.size()) next = 0;
      if (is_put) {
        store.put(record.key(), record.value());
      } else {
        valid &= store.get(record.key(), value) && value == record.value();
      }
    }
    validate(valid, "a get returned the wrong value");
    barrier.arrive_and_wait();
  };
  const auto synchronize = [&] { barrier.arrive_and_wait(); };
  const auto agree = [&](Word wish) {
    decision.local().store(wish);
    synchronize();
    const Word decided = node.read(decision.on(0));
    synchronize();
    return decided;
  };
  const Result result = measure(perform, budget, {synchronize, agree});
  if (node.rank() == 0) std::cout << to_json(for_one_operation(result, node.size())) << '\n';
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::cli::bench::row_main(argc, argv, farside::cli::bench::time_row);
}
