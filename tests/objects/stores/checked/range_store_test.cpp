#include <map>

#include "objects/stores/checked/range_races.hpp"
#include "objects/stores/range/reader.hpp"
#include "objects/stores/range/tree.hpp"
#include "objects/sync/checked/checking.hpp"
#include "spec/shipped/kv_model.hpp"

namespace farside::testing {
namespace {

/// A page holds 72 bytes. With keys and values of one byte, an entry is one word.
RangeOptions tiny_range(std::size_t log_bytes) {
  return {.bytes_per_partition = 256, .log_bytes = log_bytes, .versions = 3, .index_spacing = 1};
}

/// "a1" puts "1" at "a", and "a" erases it.
using Writes = std::vector<std::string>;

void apply_writes(RangeStore& store, const Writes& writes) {
  for (const std::string& write : writes) {
    if (write.size() > 1) {
      store.put(write.substr(0, 1), write.substr(1));
    } else {
      expect(store.erase(write), "the key was present");
    }
  }
}

struct ScanRace {
  RangeOptions options;
  Writes before;
  Writes during;
  std::size_t limit = 100;
  Rank writer = 0;
  Rank reader = 1;
  bool is_warm = false;  ///< The reader has cached the version that the race starts from.
};

/// What the scan would give after each number of the racing writes.
std::vector<RangeStore::Entries> snapshots_of(const ScanRace& race) {
  std::map<std::string, std::string> model;
  std::vector<RangeStore::Entries> snapshots;
  const auto apply = [&](const std::string& write) {
    model[write.substr(0, 1)] = write.substr(1);
    if (write.size() == 1) model.erase(write);
  };
  const auto record = [&] {
    snapshots.emplace_back(model.begin(), model.end()).resize(std::min(model.size(), race.limit));
  };
  std::ranges::for_each(race.before, apply);
  record();
  for (const std::string& write : race.during) {
    apply(write);
    record();
  }
  return snapshots;
}

/// Each scan gives one of the snapshots, and each snapshot is given in some execution.
void expect_snapshots(const ScanRace& race) {
  const std::vector<RangeStore::Entries> snapshots = snapshots_of(race);
  const Outcomes outcomes = verify(std::max(race.writer, race.reader) + 1, [&](Node& node) {
    RangeStore store(node, "store", race.options);
    Barrier next(node, "next");
    if (node.rank() == 0) apply_writes(store, race.before);
    next.arrive_and_wait();
    if (race.is_warm) {
      if (node.rank() == race.reader) store.get("a");
      next.arrive_and_wait();
    }
    const auto scan = [&] {
      const auto found = std::ranges::find(snapshots, store.scan_from("", race.limit));
      expect(found != snapshots.end(), "the scan is a snapshot");
      observe("writes", static_cast<Word>(found - snapshots.begin()));
    };
    std::optional<Thread> beside;
    if (node.rank() == race.reader && race.reader == race.writer) beside = node.spawn(scan);
    if (node.rank() == race.writer) return apply_writes(store, race.during);
    if (node.rank() == race.reader) scan();
  });
  EXPECT_EQ(outcomes.size(), snapshots.size());
}

TEST(CheckedRangeStore, AScanRacingAppendsAndACompactionIsASnapshot) {
  for (const Rank reader : {0, 1}) {
    expect_snapshots({.options = tiny_range(8),
                      .before = {"a0", "b0"},
                      .during = {"a1", "b1", "c1"},
                      .reader = reader});
  }
}

/// It gets the header of the version that it knows, and has some of that version's log.
TEST(CheckedRangeStore, AThreadsSecondScanIsASnapshot) {
  expect_snapshots({.options = tiny_range(16),
                    .before = {"a0", "b0", "c0", "d0"},
                    .during = {"a1", "b1", "c"},
                    .is_warm = true});
}

TEST(CheckedRangeStore, AScanSurvivesTheReuseOfPages) {
  for (const Rank reader : {0, 1}) {
    expect_snapshots({.options = tiny_range(1),
                      .before = {"a0"},
                      .during = {"b1", "a2", "b3"},
                      .reader = reader,
                      .is_warm = true});
  }
}

TEST(CheckedRangeStore, AScanRacingASplitAndAMergeIsASnapshot) {
  const std::string half(33, 'x');
  expect_snapshots({.options = tiny_range(1),
                    .before = {"a" + half, "b0"},
                    .during = {"c" + half, "a"},
                    .is_warm = true});
}

TEST(CheckedRangeStore, AScanRacingAValueOfSeveralPagesIsASnapshot) {
  expect_snapshots({.options = tiny_range(1),
                    .before = {"a" + std::string(81, 'x')},
                    .during = {"a" + std::string(81, 'y'), "a" + std::string(81, 'z')}});
}

TEST(CheckedRangeStore, ALimitedScanAllowsForTombstonesThatItHasNotSeen) {
  const std::string block(33, 'x');  // each has a leaf of its own
  expect_snapshots({.options = tiny_range(16),
                    .before = {"a" + block, "b" + block, "c" + block, "d" + block},
                    .during = {"a", "b", "c"},
                    .limit = 1,
                    .is_warm = true});
}

TEST(CheckedRangeStore, AScanRacingRemoteWritesIsASnapshot) {
  for (const Rank reader : {0, 2}) {
    expect_snapshots({.options = tiny_range(8),
                      .before = {"a0", "b0"},
                      .during = {"a1", "b"},
                      .writer = 1,
                      .reader = reader});
  }
}

spec::Store range_store_on(Node& node) {
  const auto store = std::make_shared<RangeStore>(node, "store", tiny_range(8));
  return [store](const spec::Request& request) -> spec::Response {
    if (request.method == spec::Method::kErase) return spec::changed(store->erase(request.key));
    if (request.method == spec::Method::kGet) return store->get(request.key);
    store->put(request.key, request.value);
    return spec::changed(true);
  };
}

TEST(CheckedRangeStore, CallsAreLinearizable) {
  const std::vector<spec::Client> clients = {
      {.threads = {{0, {spec::put("k", "1"), spec::put("k", "2")}}, {1, {spec::get("k")}}}},
      {.threads = {{1, {spec::put("k", "1")}}, {0, {spec::get("k")}}}},
      {.before = {spec::put("k", "0")},
       .threads = {{0, {spec::erase("k")}}, {1, {spec::erase("k")}}},
       .after = {spec::get("k")}},
      {.threads = {{0, {spec::put("j", "1")}}, {1, {spec::put("k", "2")}}},
       .after = {spec::get("j"), spec::get("k")}}};
  for (const spec::Client& client : clients) {
    const CheckReport report =
        check_linearizable({.nodes = 2}, spec::KvModel(), range_store_on, client);
    EXPECT_EQ(report.verdict, Verdict::kVerified)
        << (report.violation ? report.violation->message : report.cut_short);
  }
}

TEST(CheckedRangeStore, TheRacesThatRefuteItsMutantsPass) {
  verify(2, range_races::remote_get);
  verify(2, range_races::two_writers);
}

TEST(CheckedRangeStore, TheLastRoomGoesToOneWriter) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    RangeStore store(node, "store", {.bytes_per_partition = 8, .log_bytes = 8, .versions = 3});
    const std::string key = std::to_string(node.rank());
    try {
      store.put(key, key);
    } catch (const StoreFullError&) {
      observe("refused", static_cast<Word>(node.rank()));
    }
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"refused", 0}}, {{"refused", 1}}}));
}

TEST(CheckedRangeStore, DefaultsAreCheckable) {
  verify(2, [](Node& node) {
    RangeStore store(node, "store");
    const std::string key = std::to_string(node.rank());
    store.put(key, "value");
    expect(store.scan(key, key + "~") == RangeStore::Entries{{key, "value"}});
  });
}

/// With two versions, a reader in the first holds up the second compaction. It may stall for longer
/// than any patience, so the write is refused in some executions, and then changes nothing.
TEST(CheckedRangeStore, AWriteThatWaitsForAReaderIsCheckableWithTheDefaultPatience) {
  for (const Rank writer : {0, 1}) {
    const Outcomes outcomes = verify(2, [writer](Node& node) {
      RangeStore store(
          node, "store",
          {.bytes_per_partition = 32, .log_bytes = 1, .versions = 2, .stalled_readers = 0});
      if (node.rank() != writer) return expect(!store.get("z"));
      store.put("k", "1");
      bool is_refused = false;
      try {
        store.put("k", "2");
      } catch (const RomeFullError&) {
        is_refused = true;
      }
      expect(store.get("k") == (is_refused ? "1" : "2"));
      observe("refused", is_refused ? 1 : 0);
    });
    EXPECT_EQ(outcomes, (Outcomes{{{"refused", 0}}, {{"refused", 1}}}));
  }
}

TEST(CheckedRangeStore, ANameMayBeReusedWhileTheOldDaemonServes) {
  verify(2, [](Node& node) {
    for (const char* key : {"a", "b"}) {
      RangeStore store(node, "store", tiny_range(8));
      if (node.rank() == 0) continue;
      store.put(key, "1");
      expect(store.scan_from("").size() == 1);
    }
  });
}

/// The store's own reader and tree. A forgetful writer takes the old versions' pages to be free,
/// and so builds its third leaf over the first.
Body race_three_compactions(bool is_forgetful) {
  return [=](Node& node) {
    const Object store(node, "store", "Parts");
    range::PartitionMemory memory(store, "partition", 0, tiny_range(8), Where::current());
    range::Reader reader(memory);
    const Buffer<range::Pages::Version> versions(node, 3);
    range::Pages::State state = {};
    range::Root root;
    range::Tree::Scratch scratch;
    const auto compact_with = [&](std::string_view value) {
      std::string entry;
      range::Entry::encode(entry, "k", value);
      range::Pages pages(memory, state, versions.local_span());
      range::Tree(pages, root, scratch, "k").apply(range::Entry(entry.data()));
      std::vector<std::byte> base(memory.format.base_bytes());
      std::memcpy(base.data(), &root, sizeof root);
      memory.rome.compact(base);
      if (is_forgetful) state.candidates = std::exchange(state.current.first, 0);
      pages.start_version();
      if (is_forgetful) state.old_versions = 0;
    };

    Barrier filled(node, "filled");
    if (node.rank() == 0) compact_with("first value");
    filled.arrive_and_wait();
    if (node.rank() == 0) {
      compact_with("other bytes");
      return compact_with("THIRD VALUE");
    }
    std::string value;
    reader.find("k", [&](range::Entry entry) { value = entry.value(); });
    expect(value == "first value" || value == "other bytes" || value == "THIRD VALUE", "not torn");
  };
}

TEST(CheckedRangeStore, ReusingAPageTooEarlyIsCaught) {
  verify(2, race_three_compactions(false));
  refute(2, race_three_compactions(true));
}

}  // namespace
}  // namespace farside::testing
