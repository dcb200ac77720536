// The table and the list, with gets by chain between the writer's calls and within them.

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "chain/compile/compiled.hpp"
#include "chain/nic/nic.hpp"
#include "chain/offload/log.hpp"
#include "chain/offload/table_oracle.hpp"
#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using chain::HashTable;
using chain::Lookup;
using chain::TableFullError;
using chain::TableOptions;
using chain::Walk;
using ::testing::HasSubstr;

struct TableFixture {
  explicit TableFixture(const TableOptions& options, std::optional<Word> seed = {})
      : memory(HashTable::bytes_needed(options)),
        table(memory, options),
        lookup(Lookup::in_table(options)),
        runner(lookup.program(), {{"table", std::span<const std::byte>(memory)}},
               {.step_budget = 20'000, .adversarial_seed = seed}) {}

  std::optional<std::string> get(std::string_view key) { return lookup.get(runner, key); }

  std::vector<std::byte> memory;
  HashTable table;
  Lookup lookup;
  chain::Runner runner;
};

TEST(ChainTable, ComparesWholeKeys) {
  TableFixture rig({.buckets = 1, .capacity = 1 << 13});
  for (std::size_t size = 1; size <= 250; ++size) {
    const std::string zeros(size, '\0');
    const std::string last = zeros.substr(1) + '\xff';
    rig.table.set(zeros, "zeros");
    EXPECT_EQ(rig.get(zeros.substr(1)), std::nullopt) << size;
    EXPECT_EQ(rig.get(last), std::nullopt) << size;
    rig.table.set(last, "last");
    rig.table.set(zeros.substr(1), "shorter");
    EXPECT_EQ(rig.get(zeros), "zeros") << size;
    EXPECT_EQ(rig.get(last), "last") << size;
    EXPECT_EQ(rig.get(zeros.substr(1)), "shorter") << size;
    for (const auto& key : {zeros, last, zeros.substr(1)}) ASSERT_TRUE(rig.table.erase(key));
  }
  rig.table.set(std::string(250, 'a'), "");
  for (std::size_t index = 0; index < 250; ++index) {
    EXPECT_EQ(rig.get(std::string(250, 'a').replace(index, 1, "b")), std::nullopt) << index;
  }
}

TEST(ChainTable, ReturnsValuesFromEmptyToTheLimit) {
  for (const std::size_t limit : {0U, 1U, 4096U, 1U << 20}) {
    TableFixture rig(
        {.buckets = 1, .capacity = 64 + limit, .max_key = 1, .max_value = limit, .grace = 1});
    for (const std::size_t size : {limit, limit / 3, std::size_t{0}}) {
      std::string value(size, 'v');
      if (size != 0) value.back() = 'z';
      rig.table.set("k", value);
      EXPECT_TRUE(rig.get("k") == value) << size;
    }
    EXPECT_THAT(thrown<UsageError>([&] { rig.table.set("k", std::string(limit + 1, 'v')); }),
                HasSubstr("max_value"));
    EXPECT_THAT(thrown<UsageError>([&] { rig.table.set("kk", ""); }), HasSubstr("max_key"));
    EXPECT_THAT(thrown<UsageError>([&] { rig.get("kk"); }), HasSubstr("max_key"));
    EXPECT_EQ(rig.get("k"), "");
  }
}

TEST(ChainTable, AgreesWithAMapAndIsFullExactlyAtItsCapacity) {
  const TableOptions options{.buckets = 5, .capacity = 2000, .max_value = 300, .grace = 100};
  for (Word seed = 0; seed < seeds(3); ++seed) {
    TableFixture rig(options, seed);
    std::map<std::string, std::string> model;
    std::mt19937_64 random(seed);
    const auto any_key = [&] { return std::string(random() % 12 * 9, "ab"[random() % 2]); };
    int refusals = 0;
    for (int step = 0; step < 1500; ++step) {
      const std::string key = any_key();
      auto wanted = model;
      wanted[key] = std::string(random() % 301, static_cast<char>(step));
      std::size_t bytes = 0;
      for (const auto& [k, v] : wanted) bytes += (12 + k.size() + v.size() + 7) / 8 * 8;
      if (random() % 4 == 0) {
        ASSERT_EQ(rig.table.erase(key), model.erase(key) == 1);
      } else if (bytes > options.capacity) {
        ASSERT_THROW(rig.table.set(key, wanted[key]), TableFullError);
        ++refusals;
      } else {
        rig.table.set(key, wanted[key]);
        ASSERT_EQ(rig.table.free_bytes(), options.capacity - bytes);
        model = wanted;
      }
      if (step % 100 == 0) rig.table = HashTable(rig.memory, options);
      ASSERT_EQ(rig.table.size(), model.size());
      const std::string probe = any_key();
      const auto expected = model.contains(probe) ? std::optional(model[probe]) : std::nullopt;
      ASSERT_EQ(step % 8 == 0 ? rig.get(probe) : rig.table.get(probe), expected) << seed;
    }
    EXPECT_GT(refusals, 0);
  }
}

TEST(ChainTable, RefusesMemoryThatIsNotItsOwn) {
  const TableOptions options{.buckets = 4, .capacity = 1 << 13, .grace = 1};
  std::vector<std::byte> memory(HashTable::bytes_needed(options) + 8);
  const auto refusal = [](std::span<std::byte> bytes, const TableOptions& with) {
    return thrown<UsageError>([&] { HashTable(bytes, with); });
  };
  EXPECT_THAT(refusal(memory, {.buckets = 0}), HasSubstr("buckets must be"));
  EXPECT_THAT(refusal(memory, {.capacity = 10}), HasSubstr("capacity must be"));
  EXPECT_THAT(refusal(memory, {.max_key = 251}), HasSubstr("max_key must be"));
  EXPECT_THAT(refusal(std::span(memory).subspan(16), options), HasSubstr("needs"));
  EXPECT_THAT(refusal(std::span(memory).subspan(1), options), HasSubstr("multiple of 8"));

  HashTable first(memory, options);
  EXPECT_THAT(refusal(memory, {.buckets = 3, .capacity = 1 << 13, .grace = 1}),
              HasSubstr("neither zeroed nor"));
  const HashTable second(memory, options);
  EXPECT_THAT(thrown<UsageError>([&] { first.set("k", "v"); }), HasSubstr("later writer"));
  std::ranges::fill(std::span(memory).subspan(8), std::byte{0x58});
  EXPECT_THAT(refusal(memory, options), HasSubstr("not a table"));
}

TEST(ChainTable, AWildCallHarmsNobody) {
  TableFixture rig(TableOracle::options(64));
  TableOracle oracle;
  for (int round = 0; round < 10; ++round) oracle.fill(rig.table);
  const std::vector<std::byte> before = rig.memory;
  std::mt19937_64 random(1);
  int denied = 0;
  for (Word round = 0; round < seeds(400); ++round) {
    std::vector<std::byte> call = rig.lookup.call_for("kkk");
    for (int byte = 0; byte < 2; ++byte) call[random() % 8] = static_cast<std::byte>(random());
    try {
      rig.runner.call(call);
    } catch (const chain::CallError& error) {
      denied += error.kind() == chain::CallError::Kind::kAccessDenied ? 1 : 0;
    }
    ASSERT_TRUE(
        oracle.accepts(round % TableOracle::kKeys, [&](const auto& key) { return rig.get(key); }));
  }
  EXPECT_GT(denied, 0);
  EXPECT_EQ(rig.memory, before);
}

TEST(ChainTable, AFullLogLeavesTheLastEpochIntact) {
  namespace offload = chain::offload;
  const offload::Layout layout({.capacity = 64, .max_key = 1, .max_value = 3, .grace = 80});
  std::vector<std::byte> memory(layout.bytes());
  offload::Log log(memory, layout);
  const std::array<std::byte, 16> entry{};
  std::vector<offload::EntryRef> links;
  for (Word number = 0; number < 100; ++number) {
    if (log.used() > 2 * layout.options().capacity) log.reclaim(entry.size());
    log.append(entry, offload::EntryRef::to(number, 0), offload::kBucketsAt);
    links.push_back(log.link_at(offload::kBucketsAt));
    const Word last_epoch = std::max<Word>(log.load(offload::kEpochAt), 1) - 1;
    for (Word old = last_epoch * layout.options().grace / entry.size(); old <= number; ++old) {
      ASSERT_EQ(log.load(links[old].offset), old);
    }
  }
}

TEST(ChainList, BreakStopsAtTheMatch) {
  std::vector<std::byte> memory(chain::List::bytes_needed());
  chain::List list(memory);
  for (const char key : std::string("87654321")) list.set({&key, 1}, std::string(3, key));

  const auto requests = [&](Walk walk, const std::string& key) {
    const Lookup lookup = Lookup::in_list({}, walk);
    chain::Runner runner(lookup.program(), {{"table", std::span(memory)}});
    EXPECT_EQ(lookup.get(runner, key), list.get(key));
    EXPECT_EQ(runner.counts().calls, 1);
    return runner.counts().requests;
  };
  EXPECT_LT(2 * requests(Walk::kToMatch, "1"), requests(Walk::kToMatch, "8"));
  EXPECT_EQ(requests(Walk::kToEnd, "1"), requests(Walk::kToEnd, "8"));
  EXPECT_GT(requests(Walk::kToEnd, "1"), requests(Walk::kToEnd, "absent"));
  EXPECT_GT(requests(Walk::kToMatch, "absent"), requests(Walk::kToMatch, "4"));
}

TEST(ChainList, HasAStatedLength) {
  std::vector<std::byte> memory(chain::List::bytes_needed());
  chain::List list(memory);
  for (Word key = 0; key < chain::List::kMaxLength; ++key) list.set(std::to_string(key), "old");
  EXPECT_THAT(thrown<TableFullError>([&] { list.set("more", ""); }), HasSubstr("has 256"));
  list.set("0", "new");
  const Lookup lookup = Lookup::in_list();
  chain::Runner runner(lookup.program(), {{"table", std::span(memory)}});
  EXPECT_EQ(lookup.get(runner, "0"), "new");
}

/// An adversarial NIC that lets the writer in between its requests.
class RacedChain {
 public:
  RacedChain(const TableOptions& options, const Lookup& lookup, Word seed)
      : memory(HashTable::bytes_needed(options)),
        table(memory, options),
        lookup_(lookup),
        nic_(lookup.program().compiled().image, std::array{std::span(memory)}, {.seed = seed}) {
    oracle.fill(table);
  }

  /// Calls until it has an answer, or has been overtaken `calls` times.
  std::optional<std::string> get(const std::string& key, const std::function<void()>& meanwhile,
                                 int calls) {
    for (; calls > 0; --calls, ++overtaken) {
      nic_.deliver(lookup_.call_for(key));
      std::string reply;
      for (Status status{}; (status = nic_.run(2)) != Status::kIdle; meanwhile()) {
        if (status == Status::kFaulted) throw Error("the chain faulted");
        if (status != Status::kSent) continue;
        reply.assign(reinterpret_cast<const char*>(nic_.sent().data()), nic_.sent().size());
      }
      if (reply.at(0) == chain::offload::kAbsent) return std::nullopt;
      if (reply.at(0) == chain::offload::kFound) return reply.substr(1);
    }
    return "overtaken";
  }

  std::vector<std::byte> memory;
  HashTable table;
  TableOracle oracle;
  int overtaken = 0;

 private:
  using Status = chain::Nic::Status;
  Lookup lookup_;
  chain::Nic nic_;
};

TEST(ChainRace, AGetIsNeverTornStaleOrFalselyAbsent) {
  int overtaken = 0;
  for (Word seed = 0; seed < seeds(6); ++seed) {
    const TableOptions some = TableOracle::options(seed % 2 == 0 ? 128 : 2048);
    const chain::ListOptions list{some.capacity, some.max_key, some.max_value, some.grace};
    const bool is_list = seed % 3 != 0;
    const Walk walk = seed % 3 == 1 ? Walk::kToMatch : Walk::kToEnd;
    RacedChain raced(is_list ? list.as_table() : some,
                     is_list ? Lookup::in_list(list, walk) : Lookup::in_table(some), seed);
    std::mt19937_64 random(seed);
    for (Word round = 0; round < 60; ++round) {
      Word writes_left = random() % 300;
      const auto meanwhile = [&] {
        if (random() % 32 != 0) return;
        // Mostly a few writes, and sometimes enough to go round the log.
        for (Word burst = random() % 4 == 0 ? 80 : 2; burst > 0 && writes_left > 0; --burst) {
          raced.oracle.write(raced.table, random() % TableOracle::kKeys);
          --writes_left;
        }
      };
      const auto get = [&](const auto& key) { return raced.get(key, meanwhile, 100); };
      ASSERT_TRUE(raced.oracle.accepts(round % TableOracle::kKeys, get)) << seed << " " << round;
    }
    overtaken += raced.overtaken;
  }
  EXPECT_GT(overtaken, 0) << "the schedules were too gentle";
}

TEST(ChainRace, AHotKeyDoesNotMakeAGetStartAgain) {
  const TableOptions options = TableOracle::options(0);
  RacedChain raced(options, Lookup::in_table(options), 1);
  for (Word round = 0; round < 100; ++round) {
    const Word key = round % TableOracle::kKeys;
    const auto rewrite = [&] { raced.oracle.write(raced.table, key); };
    ASSERT_TRUE(
        raced.oracle.accepts(key, [&](const auto& text) { return raced.get(text, rewrite, 1); }));
  }
}

TEST(ChainRace, AChainThatIsAlwaysOvertakenSaysSo) {
  const TableOptions options = TableOracle::options(8);
  RacedChain raced(options, Lookup::in_table(options), 1);
  for (int round = 0; round < 10; ++round) raced.oracle.fill(raced.table);
  EXPECT_EQ(raced.get(
                "", [&] { raced.oracle.fill(raced.table); }, 1),
            "overtaken");
  EXPECT_TRUE(raced.oracle.accepts(0, [&](const auto& key) {
    return raced.get(
        key, [] {}, 1);
  }));
}

}  // namespace
}  // namespace farside::testing
