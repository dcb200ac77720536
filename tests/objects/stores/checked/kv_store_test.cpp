#include "objects/stores/kv/shards.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing {
namespace {

struct StoreSetup {
  KvOptions options;
  unsigned fingerprint_bits = kv::SlotFormat::kFingerprintBits;
};

/// One bucket on node 0, in which all keys look alike.
StoreSetup tiny(std::size_t bytes) { return {{1, bytes, {0}}, 0}; }

/// Runs `first` on node 0, then `race` on every node, then `last` on node 0.
using Phase = std::function<void(Node&, KvStore&)>;
Outcomes phases(Rank nodes, const StoreSetup& setup, const Phase& first, const Phase& race,
                const Phase& last = {}) {
  return verify(nodes, [&](Node& node) {
    kv::CollidingStore store(node, "store", setup.options, setup.fingerprint_bits);
    Barrier next(node, "next");
    if (first) {
      if (node.rank() == 0) first(node, store);
      next.arrive_and_wait();
    }
    race(node, store);
    if (!last) return;
    next.arrive_and_wait();
    if (node.rank() == 0) last(node, store);
  });
}

void put_old(Node& /*node*/, KvStore& store) { store.put("k", "old old old"); }

void observe_age(const std::optional<std::string>& value) {
  expect(value == "old old old" || value == "new new new", "the old value or the new");
  observe("new", value == "new new new" ? 1 : 0);
}

Outcomes either_age() { return {{{"new", 0}}, {{"new", 1}}}; }

/// The second put reuses the room of the old value.
void overwrite_and_reuse(KvStore& store) {
  store.put("k", "new new new");
  store.put("j", "not for you");
}

TEST(CheckedKvStore, AGetSurvivesTheReuseOfItsRecord) {
  for (const StoreSetup& setup : {tiny(64), StoreSetup{{.hosts = {0}}}}) {
    const auto race = [](Node& node, KvStore& store) {
      if (node.rank() == 1) overwrite_and_reuse(store);
      if (node.rank() == 2) observe_age(store.get("k"));
    };
    EXPECT_EQ(phases(3, setup, put_old, race), either_age());
  }
}

TEST(CheckedKvStore, AMultiGetAndAVisitSurviveTheReuseOfARecord) {
  const auto multi_get = [](Node& node, KvStore& store) {
    if (node.rank() == 0) return overwrite_and_reuse(store);
    observe_age(store.get_many(std::array<std::string_view, 1>{"k"})[0]);
  };
  EXPECT_EQ(phases(2, tiny(64), put_old, multi_get), either_age());

  const auto visit = [](Node& node, KvStore& store) {
    if (node.rank() == 0) return overwrite_and_reuse(store);
    store.for_each([](std::string_view key, std::string_view value) {
      if (key != "j") observe_age(std::string(value));
    });
  };
  EXPECT_EQ(phases(2, tiny(64), put_old, visit), either_age());
}

TEST(CheckedKvStore, AMultiGetRefusesATornCopy) {
  const auto race = [](Node& node, KvStore& store) {
    if (node.rank() == 0) return store.put("k", "new new new");
    observe_age(store.get_many(std::array<std::string_view, 1>{"k"})[0]);
  };
  EXPECT_EQ(phases(2, {{.entries_per_host = 1, .hosts = {0}, .inline_bytes = 16}}, put_old, race),
            either_age());
}

/// The batch overwrites one key and inserts another, while one of them is written singly.
TEST(CheckedKvStore, ABatchOfPutsRacesOtherWrites) {
  const auto put_both = [](KvStore& store, std::string_view value) {
    store.put_many(std::array<KvStore::Entry, 2>{{{"k", value}, {"j", value}}});
  };
  const auto all_is_free = [](Node& /*node*/, KvStore& store) {
    observe("k", store.get("k") == "1" ? 1 : 0);
    expect(store.erase("j") && !store.get("j"));
    store.erase("k");
    store.put("", std::string(512 - 8, 'x'));
  };
  for (const bool erases : {false, true}) {
    const auto race = [&](Node& node, KvStore& store) {
      if (node.rank() == 1) return put_both(store, "1");
      erases ? expect(store.erase("k")) : store.put("j", "0");
    };
    EXPECT_EQ(phases(2, {{1, 512, {0}}}, put_old, race, all_is_free).size(), erases ? 2U : 1U);
  }
}

TEST(CheckedKvStore, AGetSurvivesTheReuseOfARecordInPieces) {
  const auto scatter = [](Node& node, KvStore& store) {
    for (const char* key : {"a", "b", "c"}) store.put(key, "");
    store.erase("a");
    store.erase("c");
    put_old(node, store);
  };
  const auto race = [](Node& node, KvStore& store) {
    if (node.rank() == 0) {
      store.erase("k");
      return store.put("j", "not for you");
    }
    const std::optional<std::string> value = store.get("k");
    expect(!value || value == "old old old");
    observe("found", value ? 1 : 0);
  };
  EXPECT_EQ(phases(2, tiny(48), scatter, race).size(), 2U);
}

TEST(CheckedKvStore, AWriteHasTakenEffectWhenItReturns) {
  verify(3, [](Node& node) {
    kv::CollidingStore store(node, "store", tiny(16).options);
    Region<Word> step(node, "step");
    const auto await_step = [&](Word n) { node.await([&] { return step.local().load() == n; }); };
    if (node.rank() == 1) {
      store.put("k", "v");
      node.put(step.on(2), 1);
      await_step(2);
      expect(!store.get("k"));
    } else if (node.rank() == 2) {
      await_step(1);
      expect(store.erase("k"));
      node.put(step.on(1), 2);
    }
  });
}

TEST(CheckedKvStore, RacingInsertsTakeOneSlotEvenIfAnEarlierOneComesFree) {
  const auto race = [](Node& node, KvStore& store) {
    if (node.rank() == 0) store.erase("k");
    observe(node.rank() == 0 ? "first" : "second", store.insert("j", "") ? 1 : 0);
  };
  const Outcomes one_wins = {{{"first", 1}, {"second", 0}}, {{"first", 0}, {"second", 1}}};
  EXPECT_EQ(phases(2, {.options = {1, 64, {0}}}, put_old, race), one_wins);
}

TEST(CheckedKvStore, OneOfACompareAndSetAndAnEraseComesFirst) {
  const auto race = [](Node& node, KvStore& store) {
    if (node.rank() == 0) expect(store.erase("k"));
    if (node.rank() == 1) observe("new", store.compare_and_set("k", "old old old", "") ? 1 : 0);
  };
  const auto all_is_free = [](Node& /*node*/, KvStore& store) {
    expect(store.insert("k", std::string(39, 'x')));
  };
  EXPECT_EQ(phases(2, tiny(48), put_old, race, all_is_free), either_age());
}

TEST(CheckedKvStore, TheLastRoomGoesToOneWriter) {
  const auto race = [](Node& node, KvStore& store) {
    const std::string key = std::to_string(node.rank());
    try {
      store.put(key, key);
    } catch (const StoreFullError&) {
      return observe("refused", static_cast<Word>(node.rank()));
    }
    expect(store.get(key) == key);
  };
  EXPECT_EQ(phases(2, tiny(16), {}, race), (Outcomes{{{"refused", 0}}, {{"refused", 1}}}));
}

TEST(CheckedKvStore, AKeyOutsideItsHomeStaysInReach) {
  const auto crowd = [](Node& /*node*/, KvStore& store) {
    for (char key = 'a'; key < 'a' + 13; ++key) store.put({&key, 1}, "");
  };
  const auto race = [](Node& node, KvStore& store) {
    if (node.rank() == 1) return expect(store.get("m") && store.get("l"));
    store.erase("a");
    store.put("z", "");
  };
  phases(2, {.options = {6, 256, {0}}}, crowd, race);
}

/// Node 1 moves records between two slots, its spare and the map while node 0 collects. A granule
/// that is freed by mistake is then given to node 0's new keys.
void collect_beside_a_writer(Node& node, std::size_t bytes, bool erases) {
  const Object object(node, "store", "KvStore");
  kv::Shards shards(object, {1, bytes, {0}}, Where::current());
  kv::Scratch scratch;
  Barrier next(node, "next");
  const auto put = [&](std::string_view key, std::string_view value) {
    expect(shards[0].write(scratch, shards.locate(key), value, {}) == kv::WriteStatus::kDone);
  };
  const auto get = [&](std::string_view key) { return shards[0].get(scratch, shards.locate(key)); };
  if (node.rank() == 1) {
    for (const char* key : {"b", "a", "a"}) put(key, "old");
  }
  next.arrive_and_wait();
  if (node.rank() == 0) observe("collected", shards[0].recover(scratch, {2}) ? 1 : 0);
  if (node.rank() == 1) {
    erases ? expect(shards[0].erase(scratch, shards.locate("b"))) : put("b", "new");
    put("a", "new");
    if (!erases) put("b", "new");  // its row then no longer names the first room of "b"
  }
  next.arrive_and_wait();
  if (node.rank() == 0) {
    static constexpr std::array<char, 1 << 16> kLetters = {};
    const std::size_t room = bytes - (erases ? 1 : 3) * kv::kGranuleBytes;
    expect(shards[0].write(scratch, shards.locate(""), {kLetters.data(), room}, {}) ==
               kv::WriteStatus::kNoRoom,
           "there is no more room than is free");
    for (const char* key : {"c", "d", "e"}) put(key, key);
  }
  next.arrive_and_wait();
  if (node.rank() == 0) return;
  put("f", "f");
  for (const char* key : {"c", "d", "e", "f"}) expect(get(key) == key);
  expect(get("a") == "new" && (erases ? !get("b") : get("b") == "new"));
}

TEST(CheckedKvStore, ACollectionFreesNothingThatTheLivingUse) {
  // In the small store a writer is busy. In the other it names its extents, and keeps a spare.
  for (const std::size_t bytes : {96U, 1U << 16}) {
    const Outcomes outcomes =
        verify_recovery(2, [=](Node& node) { collect_beside_a_writer(node, bytes, bytes == 96); });
    EXPECT_TRUE(outcomes.contains({{"collected", 1}}));
  }
}

/// Node 1 overwrites two keys in a batch while node 0 collects.
TEST(CheckedKvStore, ACollectionFreesNothingThatABatchUses) {
  const Outcomes outcomes = verify_recovery(2, [](Node& node) {
    const Object object(node, "store", "KvStore");
    kv::Shards shards(object, {1, 1024, {0}}, Where::current());
    kv::Scratch scratch;
    Barrier next(node, "next");
    const auto put = [&](std::string_view key, std::string_view value) {
      return shards[0].write(scratch, shards.locate(key), value, {}) == kv::WriteStatus::kDone;
    };
    if (node.rank() == 1) expect(put("a", "old") && put("b", "old"));
    next.arrive_and_wait();
    if (node.rank() == 0) observe("collected", shards[0].recover(scratch, {2}) ? 1 : 0);
    if (node.rank() == 1) {
      const std::array<KvStore::Entry, 2> entries = {{{"a", "new"}, {"b", "new"}}};
      std::span<const KvStore::Entry> rest = entries;
      expect(shards.put_some(rest).empty() && rest.empty());
    }
    next.arrive_and_wait();
    if (node.rank() == 1) return;
    for (const char* key : {"c", "d", "e", "f"}) expect(put(key, key));
    for (const char* key : {"a", "b"}) expect(shards[0].get(scratch, shards.locate(key)) == "new");
  });
  EXPECT_TRUE(outcomes.contains({{"collected", 1}}));
}

TEST(CheckedKvStore, DefaultsAreCheckable) {
  verify(3, [](Node& node) {
    KvStore store(node, "store");
    const std::string key = std::to_string(node.rank());
    store.put(key, key);
    expect(store.get(key) == key);
  });
}

}  // namespace
}  // namespace farside::testing
