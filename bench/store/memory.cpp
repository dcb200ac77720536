// What a large KvStore costs in memory and in requests, beside two of 100,000 keys. Memory is all
// that the nodes' processes have resident, with shared pages counted once.
//
//   farside run -n 2 store_memory KEYS [INLINE_BYTES]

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

void report(Node& node, Word keys, const KvOptions& options, std::string_view title,
            bool with_memory) {
  KvStore store(node, "store", options);
  Barrier barrier(node, "barrier");
  Region<Word> resident(node, "resident");
  load(store, keys, node.rank(), node.size());
  barrier.arrive_and_wait();
  node.fetch_add(resident.on(0), proportional_set_bytes());
  barrier.arrive_and_wait();
  const double at_first = node.rank() == 0 ? requests_for_a_get(node, store, keys) : 0;
  barrier.arrive_and_wait();
  load(store, keys, 0, 1);  // the nodes race to overwrite each key
  barrier.arrive_and_wait();
  if (node.rank() == 0) {
    std::cout << std::fixed << std::setprecision(3) << keys << " keys" << title << ": " << at_first
              << " requests a get, and " << requests_for_a_get(node, store, keys)
              << " after overwrites";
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
    const farside::Word keys = argc == 2 || argc == 3 ? std::strtoull(argv[1], nullptr, 10) : 0;
    if (keys < bench::kKeys)
      throw farside::UsageError("expected a number of keys, at least 100000");
    farside::KvOptions large = bench::options_for(keys, node.size());
    if (argc == 3) large.inline_bytes = std::stoul(argv[2]);
    bench::report(node, keys, large, "", true);
    bench::report(node, bench::kKeys, bench::options_for(bench::kKeys, node.size()), "", false);
    bench::report(node, bench::kKeys, {}, ", default options", false);
  });
}
