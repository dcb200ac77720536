// The processes of restart_test.cpp, which owns the ledger NAME.
//
//   deployment NAME        under `farside run -n 3`: the executor and two clients
//   deployment NAME SEED   the application

#include <chrono>
#include <farside/farside.hpp>
#include <iostream>
#include <random>
#include <thread>

#include "chain/offload/ledger.hpp"

namespace {

namespace chain = farside::chain;
using farside::Word;
using farside::testing::TableLedger;

constexpr chain::TableOptions kOptions = TableLedger::options(1 << 16);

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const auto shared = chain::SharedMemory::attach(argv[1]);
  auto& ledger = *reinterpret_cast<TableLedger*>(shared.bytes().data());
  const std::string name = shared.name() + ".table";
  const auto goes_on = [&] { return !ledger.is_over && shared.has_owner(); };

  if (argc == 3) {
    chain::HashTable table(chain::SharedMemory::attach(name), kOptions);
    if (ledger.writes == 0) ledger.fill(table);
    std::mt19937_64 random(std::stoul(argv[2]));
    while (goes_on()) {
      for (int write = 0; write < 1000; ++write) ledger.write(table, random() % TableLedger::kKeys);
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
    node.await([&] { return ledger.writes >= TableLedger::kKeys || !goes_on(); });
    while (goes_on()) {
      const Word key = ledger.gets.at(Word(node.rank() - 1))++ % TableLedger::kKeys;
      farside::expect(ledger.approves(key, [&](const auto& text) { return service.get(text); }));
    }
  });
}
