// Gets from other nodes.

#include <gmock/gmock.h>
#include <unistd.h>

#include <farside/objects/barrier.hpp>

#include "../bench/chain/trial.hpp"
#include "chain/offload/table_oracle.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using chain::HashTable;
using chain::Lookup;
using chain::LookupService;
using ::testing::HasSubstr;

TEST(ChainLookupService, ClientsGetFromARegionThatThreadsWrite) {
  constexpr chain::TableOptions kOptions = TableOracle::options(1 << 16);
  const Lookup lookup = Lookup::in_table(kOptions);
  TableOracle oracle;
  run_nodes(3, [&](Node& node) {
    const auto memory = std::make_shared<Region<std::byte>>(
        node, "memory", HashTable::bytes_needed(kOptions), RegionOptions{.hosts = {0}});
    if (node.rank() != 0) {
      LookupService service(node, "get", lookup);
      for (auto& gets = oracle.gets.at(Word(node.rank() - 1)); gets < 100; ++gets) {
        EXPECT_TRUE(oracle.accepts(gets % TableOracle::kKeys,
                                   [&](const auto& key) { return service.get(key); }));
      }
      EXPECT_THROW(service.service().call({1}), chain::CallError);
      EXPECT_EQ(service.get("absent"), std::nullopt);
      return;
    }
    HashTable table(memory->local_span().view(), kOptions);
    oracle.fill(table);
    const LookupService service(node, "get", lookup, {"table", memory});
    const auto write = [&](Word first_key) {
      for (Word round = 0; oracle.gets[0] + oracle.gets[1] < 200 && round < 1'000'000; ++round) {
        oracle.write(table, first_key + round % (TableOracle::kKeys / 2));
      }
    };
    const Thread other = node.spawn([&] { write(0); });
    write(TableOracle::kKeys / 2);
  });
}

TEST(ChainLookupService, EveryoneMustAgreeOnTheOptions) {
  constexpr chain::TableOptions kOurs{.buckets = 8, .capacity = 1 << 13};
  constexpr chain::TableOptions kTheirs{.buckets = 4, .capacity = 1 << 13};
  const auto memory = chain::SharedMemory::create("agreed." + std::to_string(getpid()),
                                                  HashTable::bytes_needed(kOurs));
  const auto install = [&](Node& node) {
    if (node.rank() == 0) {
      const LookupService service(node, "get", Lookup::in_table(kOurs), {"table", memory});
    } else {
      const LookupService service(node, "get", Lookup::in_table(kTheirs));
    }
  };
  EXPECT_THAT(errors_of(2, install), ::testing::Contains(HasSubstr("buckets=4")));

  run_nodes(1, install);
  EXPECT_THROW(HashTable(memory, kTheirs), UsageError);
  const HashTable writer(memory, kOurs);
  EXPECT_THROW(HashTable(memory, kOurs), ResourceError);
}

void expect_trips(const char* fabric) {
  using chain::bench::Method;
  using chain::bench::Target;
  struct Row {
    Target target;
    Method method;
    double trips;
  };
  static constexpr std::array<Row, 8> kRows = {{
      {Target::kTable, Method::kChain, 1},
      {Target::kTable, Method::kReads, 2},
      {Target::kTable, Method::kMessage, 1},
      {Target::kFirstOfList, Method::kReads, 2},
      {Target::kLastOfList, Method::kChain, 1},
      {Target::kLastOfList, Method::kChainWithoutBreak, 1},
      {Target::kLastOfList, Method::kReads, 9},
      {Target::kLastOfList, Method::kMessage, 1},
  }};
  JobOptions options;
  options.fabric = fabric;
  const auto count = [](Node& node) {
    for (std::size_t index = 0; index < kRows.size(); ++index) {
      const Row& row = kRows.at(index);
      const auto figures = chain::bench::run_trial(
          node, std::to_string(index), {row.target, row.method, 0, std::chrono::milliseconds(3)});
      if (node.rank() != 0) continue;
      EXPECT_EQ(figures.trips, row.trips) << "row " << index;
    }
  };
  run_nodes(2, count, options);
}

TEST(ChainTrips, OneByChainAndUpToNineByReads) {
  expect_trips("shm");
#ifdef FARSIDE_HAVE_OFI
  expect_trips("ofi");
#endif
}

}  // namespace
}  // namespace farside::testing
