// The processes of restart_test.cpp, which owns the oracle NAME.
//
//   deployment NAME        under `farside run -n 3`: the executor and two clients
//   deployment NAME SEED   the application

#include <chrono>
#include <farside/farside.hpp>
#include <iostream>
#include <random>
#include <thread>

#include "chain/offload/table_oracle.hpp"

namespace {

namespace chain = farside::chain;
using farside::Word;
using farside::testing::TableOracle;

constexpr chain::TableOptions kOptions = TableOracle::options(1 << 16);

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const auto shared = chain::SharedMemory::attach(argv[1]);
  auto& oracle = *reinterpret_cast<TableOracle*>(shared.bytes().data());
  const std::string name = shared.name() + ".table";
  const auto goes_on = [&] { return !oracle.is_over && shared.has_owner(); };

  if (argc == 3) {
    chain::HashTable table(chain::SharedMemory::attach(name), kOptions);
    if (oracle.writes == 0) oracle.fill(table);
    std::mt19937_64 random(std::stoul(argv[2]));
    while (goes_on()) {
      for (int write = 0; write < 1000; ++write) oracle.write(table, random() % TableOracle::kKeys);
    }
    return 0;
  }

  return farside::run([&](farside::Node& node) {
    const auto lookup = chain::Lookup::in_table(kOptions);
    if (node.rank() == 0) {
      const auto memory =
          chain::SharedMemory::create(name, chain::HashTable::bytes_needed(kOptions));
      const chain::LookupService service(node, "get", lookup, {"table", memory});
      std::cout << "serving" << std::endl;
      while (goes_on()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      return;
    }
    chain::LookupService service(node, "get", lookup);
    node.await([&] { return oracle.writes >= TableOracle::kKeys || !goes_on(); });
    while (goes_on()) {
      const Word key = oracle.gets.at(Word(node.rank() - 1))++ % TableOracle::kKeys;
      farside::expect(oracle.accepts(key, [&](const auto& text) { return service.get(text); }));
    }
  });
}
