// What a large KvStore costs in memory and in requests, beside one of 100,000 keys. Memory is all
// that the nodes' processes have resident, with shared pages counted once.
//
//   farside run -n 2 store_memory KEYS

#include <fstream>
#include <iomanip>
#include <iostream>

#include "loading.hpp"

namespace farside::cli::bench {
namespace {

constexpr Word kGets = 1'000'000;

Word proportional_set_bytes() {
  std::ifstream facts("/proc/self/smaps_rollup");
  std::string word;
  while (facts >> word && word != "Pss:") {
  }
  Word kibibytes = 0;
  validate(static_cast<bool>(facts >> kibibytes), "/proc/self/smaps_rollup has no Pss");
  return kibibytes << 10;
}

double requests_for_a_get(Node& node, KvStore& store, Word keys) {
  std::mt19937_64 random(keys);
  const Counters before = node.counters();
  for (Word done = 0; done < kGets; ++done) {
    const Record record(random() % keys);
    validate(store.get(record.key()) == record.value(), "a get returned the wrong value");
  }
  return static_cast<double>((node.counters() - before).operations()) / kGets;
}

void report(Node& node, Word keys, bool with_memory) {
  KvStore store(node, "store", options_for(keys, node));
  Barrier barrier(node, "barrier");
  Region<Word> resident(node, "resident");
  load(store, keys, node);
  barrier.arrive_and_wait();
  node.fetch_add(resident.on(0), proportional_set_bytes());
  barrier.arrive_and_wait();
  if (node.rank() == 0) {
    std::cout << std::fixed << std::setprecision(3) << keys
              << " keys: " << requests_for_a_get(node, store, keys) << " requests a get";
    if (with_memory) {
      const auto memory = static_cast<double>(resident.local().load());
      const auto data = static_cast<double>(keys * (kKeyBytes + kValueBytes));
      std::cout << "; " << memory / 1e6 << " MB resident for " << data / 1e6
                << " MB of keys and values, or " << memory / data << "x";
    }
    std::cout << '\n';
  }
  barrier.arrive_and_wait();
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  namespace bench = farside::cli::bench;
  return farside::run([&](farside::Node& node) {
    const farside::Word keys = argc == 2 ? std::strtoull(argv[1], nullptr, 10) : 0;
    if (keys < bench::kKeys)
      throw farside::UsageError("expected a number of keys, at least 100000");
    bench::report(node, keys, true);
    bench::report(node, bench::kKeys, false);
  });
}
