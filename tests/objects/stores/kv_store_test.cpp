#include "farside/objects/kv_store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <map>
#include <random>
#include <thread>

#include "farside/objects/barrier.hpp"
#include "objects/stores/kv/shards.hpp"
#include "support/evictions.hpp"
#include "support/jobs.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using Contents = std::map<std::string, std::string>;

/// `size` bytes that all depend on `seed`.
std::string pattern(Word seed, std::size_t size) {
  std::string text(size, '\0');
  for (char& byte : text) byte = static_cast<char>((seed = seed * 6364136223846793005 + 1) >> 56);
  return text;
}

std::string key_of(std::size_t number) { return "key" + std::to_string(number); }

Contents entries_of(KvStore& store) {
  Contents contents;
  store.for_each([&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(contents.emplace(key, value).second) << key << " is there twice";
  });
  return contents;
}

/// Puts values of `size` bytes until the store is full, and returns how many.
std::size_t fill(KvStore& store, std::size_t size) {
  for (std::size_t count = 0;; ++count) {
    try {
      store.put(key_of(count), pattern(count, size));
    } catch (const StoreFullError&) {
      return count;
    }
  }
}

TEST(KvStore, DefaultsHoldEverySize) {
  run_nodes(2, [](Node& node) {
    KvStore store(node, "store");
    Barrier written(node, "written");
    const Contents entries = {{"", "the empty key"},
                              {"the empty value", ""},
                              {std::string("a\0b", 3), std::string(9, '\0')},
                              {pattern(1, 250), pattern(2, 5000)},
                              {pattern(3, KvStore::kMaxKeyBytes), "the longest key"},
                              {"large", pattern(4, (1 << 20) + 1)}};
    if (node.rank() == 0) {
      for (const auto& [key, value] : entries) store.put(key, value);
    }
    written.arrive_and_wait();
    for (const auto& [key, value] : entries) EXPECT_TRUE(store.get(key) == value);
    std::string kept = "kept";
    EXPECT_FALSE(store.get("a", kept));
    EXPECT_EQ(kept, "kept");
  });
}

void act_like_a_map(KvStore& store, std::mt19937& random, std::size_t longest) {
  Contents model;
  const auto modelled = [&](std::string_view key) {
    const auto found = model.find(std::string(key));
    return found == model.end() ? std::nullopt : std::optional(found->second);
  };
  for (int step = 0; step < scaled(1500); ++step) {
    const std::string key = key_of(random() % 50);
    const std::string value = pattern(random(), random() % (random() % 4 == 0 ? longest : 40));
    const std::optional<std::string> old = modelled(key);
    try {
      switch (random() % 5) {
        case 0:
          ASSERT_EQ(store.erase(key), model.erase(key) == 1);
          break;
        case 1:
          ASSERT_EQ(store.insert(key, value), !old);
          model.emplace(key, value);
          break;
        case 2: {
          const std::string expected = random() % 2 == 0 ? old.value_or("") : "another";
          ASSERT_EQ(store.compare_and_set(key, expected, value), old == expected);
          if (old == expected) model[key] = value;
          break;
        }
        default:
          store.put(key, value);
          model[key] = value;
      }
    } catch (const StoreFullError&) {
      EXPECT_EQ(store.get(key), old);
    }
    ASSERT_EQ(store.get(key), modelled(key));
  }
  std::vector<std::string> keys(50);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = key_of(i);
  const auto values = store.get_many(std::vector<std::string_view>(keys.begin(), keys.end()));
  for (std::size_t i = 0; i < keys.size(); ++i) EXPECT_EQ(values[i], modelled(keys[i]));
  EXPECT_EQ(entries_of(store), model);
}

TEST(KvStore, ABatchFetchesARepeatedKeyOnce) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 100, .bytes_per_host = 4096});
    store.put_many(std::array<KvStore::Entry, 3>{{{"a", "1"}, {"b", "2"}, {"a", "3"}}});
    const Counters before = node.counters();
    EXPECT_THAT(store.get_many(std::array<std::string_view, 6>{"a", "a", "c", "b", "c", "a"}),
                ::testing::ElementsAre("3", "3", std::nullopt, "2", std::nullopt, "3"));
    EXPECT_EQ((node.counters() - before).gets, 3U);
    EXPECT_TRUE(store.get_many({}).empty());
  });
}

TEST(KvStore, ActsLikeAMapWhenRoomyCrowdedOrFull) {
  for (int seed = 0; seed < static_cast<int>(seeds(1)); ++seed) {
    SCOPED_TRACE(seed);
    run_nodes(2, [seed](Node& node) {
      KvStore roomy(node, "roomy", {.entries_per_host = 100, .bytes_per_host = 1 << 20});
      kv::CollidingStore crowded(node, "crowded", {12, 1 << 16, {1}}, 2);
      KvStore full(node, "full", {.entries_per_host = 12, .bytes_per_host = 2000});
      if (node.rank() != 0) return;
      std::mt19937 random(static_cast<unsigned>(seed));
      act_like_a_map(roomy, random, 6000);
      act_like_a_map(crowded, random, 100);
      act_like_a_map(full, random, 700);
    });
  }
}

TEST(KvStore, AFullStoreLosesNothingAndItsHolesServeAnySize) {
  run_nodes(2, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 256, .bytes_per_host = 8192, .hosts = {1}});
    Barrier turn(node, "turn");
    if (node.rank() == 0) {
      EXPECT_EQ(fill(store, 48), 128U);
      EXPECT_THAT(thrown<StoreFullError>([&] { store.put("key0", ""); }),
                  HasSubstr("raise bytes_per_host"));
      EXPECT_FALSE(store.insert("key0", ""));
      for (std::size_t i = 0; i < 128; i += 2) EXPECT_TRUE(store.erase(key_of(i)));
    }
    turn.arrive_and_wait();
    if (node.rank() == 0) return;
    store.put("large", pattern(7, 3500));
    EXPECT_EQ(store.get("large"), pattern(7, 3500));
    for (std::size_t i = 1; i < 128; i += 2) {
      EXPECT_EQ(store.get(key_of(i)), pattern(i, 48));
      EXPECT_TRUE(store.erase(key_of(i)));
    }
    EXPECT_TRUE(store.erase("large"));
    EXPECT_EQ(fill(store, 8000), 1U);
  });
}

TEST(KvStore, AFullIndexSaysSoAndKeepsNoRoom) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 6, .bytes_per_host = 256});
    EXPECT_EQ(fill(store, 1), 14U);
    EXPECT_THAT(thrown<StoreFullError>([&] { store.put("new", ""); }),
                HasSubstr("raise entries_per_host"));
    store.put("key0", "overwritten");
    store.for_each([&](std::string_view key, std::string_view) { EXPECT_TRUE(store.erase(key)); });
    EXPECT_EQ(fill(store, 1), 14U);
  });
}

template <class Action>
Counters cost_of(const Node& node, Action action) {
  const Counters before = node.counters();
  action();
  return node.counters() - before;
}

void put_all(KvStore& store, const std::vector<std::pair<std::string, std::string>>& entries) {
  store.put_many(std::vector<KvStore::Entry>(entries.begin(), entries.end()));
}

/// The reader has never seen the keys, and the index is as full as it was sized for.
TEST(KvStore, AGetOfASmallEntryTakesLittleMoreThanOneRequest) {
  run_nodes(2, [](Node& node) {
    const auto count = static_cast<std::size_t>(scaled(5000));
    KvStore store(node, "store", {count, count * 200, {0}});
    Barrier turn(node, "turn");
    std::vector<std::pair<std::string, std::string>> entries(count);
    for (std::size_t round = 0; round < 3; ++round) {
      for (std::size_t i = 0; i < count; ++i)
        entries[i] = {pattern(i, 16), pattern(i + round, 64 + round * 4)};
      if (node.rank() == 0 && round == 1) put_all(store, entries);
      if (node.rank() == 0 && round != 1) {
        for (const auto& [key, value] : entries) store.put(key, value);
      }
      turn.arrive_and_wait();
      if (node.rank() == 1) {
        const Counters cost = cost_of(node, [&] {
          for (const auto& [key, value] : entries) EXPECT_EQ(store.get(key), value);
        });
        EXPECT_EQ(cost.operations(), cost.gets);
        EXPECT_LE(cost.gets, count * 12 / 10 + 5);
      }
      turn.arrive_and_wait();
    }
  });
}

TEST(KvStore, EverySizeNearTheInlineLimitIsRight) {
  run_nodes(1, [](Node& node) {
    for (const std::size_t limit : {0U, 8U, 80U, 88U, 120U}) {
      // The key lies in the first slot and then in the fifth, which has a checksum but no copy.
      for (const std::size_t others : {0U, 4U}) {
        KvStore store(node, "store",
                      {.entries_per_host = 1, .bytes_per_host = 1 << 20, .inline_bytes = limit});
        for (std::size_t i = 0; i < others; ++i) store.put(key_of(i), "");
        for (std::size_t size = limit - std::min<std::size_t>(limit, 17); size < limit + 18;
             ++size) {
          store.put("", pattern(size, size));
          const Counters cost =
              cost_of(node, [&] { EXPECT_EQ(store.get(""), pattern(size, size)); });
          EXPECT_EQ(cost.gets, limit == 0 || size > limit ? 3U : others == 0 ? 1U : 2U) << size;
        }
      }
    }
  });
}

TEST(KvStore, SmallWritesCostWhatTheManualSays) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store");
    EXPECT_EQ(cost_of(node, [&] { store.put("k", "1"); }).operations(), 8U);
    EXPECT_EQ(cost_of(node, [&] { store.put("k", "2"); }).operations(), 7U);
    const Counters usual = cost_of(node, [&] { store.put("k", "3"); });
    EXPECT_EQ(std::tuple(usual.gets, usual.puts, usual.atomics), std::tuple(1U, 2U, 2U));
    EXPECT_EQ(cost_of(node, [&] { store.insert("k", "4"); }).operations(), 1U);
  });
}

TEST(KvStore, BatchesShareTheirDoorbells) {
  run_nodes(3, [](Node& node) {
    KvStore store(node, "store",
                  {.entries_per_host = 4096, .bytes_per_host = 1 << 20, .hosts = {1, 2}});
    if (node.rank() != 0) return;
    std::vector<std::pair<std::string, std::string>> entries;
    std::vector<std::string> keys;
    entries.reserve(100);
    for (std::size_t i = 0; i < 100; ++i)
      entries.emplace_back(keys.emplace_back(key_of(i)), pattern(i, 40));
    put_all(store, entries);
    EXPECT_LE(cost_of(node, [&] { put_all(store, entries); }).doorbells, 2 * 10U);
    const std::vector<std::string_view> views(keys.begin(), keys.end());
    const Counters cost =
        cost_of(node, [&] { EXPECT_EQ(store.get_many(views).back(), pattern(99, 40)); });
    EXPECT_EQ(cost.gets, 100U);
    EXPECT_LE(cost.doorbells, 2U);
  });
}

TEST(KvStore, BatchesActLikeTheirCallsInTurn) {
  for (int seed = 0; seed < static_cast<int>(seeds(1)); ++seed) {
    run_nodes(2, [seed](Node& node) {
      kv::CollidingStore store(node, "store", {.entries_per_host = 400, .bytes_per_host = 1 << 20},
                               3);
      if (node.rank() != 0) return;
      std::mt19937 random(static_cast<unsigned>(seed));
      std::vector<std::string> keys(1200);
      for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = key_of(i);
      Contents model;
      for (const int size : {0, 1, 2, 30, scaled(700), scaled(3000), 30}) {
        std::vector<std::pair<std::string, std::string>> entries;
        for (int i = 0; i < size; ++i) {
          const std::size_t longest = random() % 100 == 0 ? 20'000 : random() % 4 == 0 ? 300 : 80;
          const auto& [key, value] = entries.emplace_back(keys[random() % keys.size()],
                                                          pattern(random(), random() % longest));
          model[key] = value;
        }
        put_all(store, entries);
        const auto values = store.get_many(std::vector<std::string_view>(keys.begin(), keys.end()));
        for (std::size_t i = 0; i < keys.size(); ++i) {
          ASSERT_EQ(values[i],
                    model.contains(keys[i]) ? std::optional(model[keys[i]]) : std::nullopt)
              << "seed " << seed;
        }
      }
      EXPECT_EQ(entries_of(store), model);
    });
  }
}

TEST(KvStore, ABatchFillsAStoreToItsLastGranuleAndLeaksNone) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 256, .bytes_per_host = 8192});
    std::vector<std::pair<std::string, std::string>> entries;
    entries.reserve(140);
    for (std::size_t i = 0; i < 140; ++i) entries.emplace_back(key_of(i), pattern(i, 48));
    EXPECT_THAT(thrown<StoreFullError>([&] { put_all(store, entries); }),
                HasSubstr("raise bytes_per_host"));
    const Contents contents = entries_of(store);
    EXPECT_EQ(contents.size(), 128U);
    for (const auto& [key, value] : contents) EXPECT_TRUE(store.erase(key));
    EXPECT_EQ(fill(store, 8192 - 12), 1U);
  });
}

TEST(KvStore, ABatchFinishesOnTheHostsThatSurvive) {
  for (std::uint64_t seed = first_seed(); seed < first_seed() + seeds(3); ++seed) {
    const auto body = [seed](Node& node) {
      KvStore store(node, "store", {.entries_per_host = 256, .bytes_per_host = 32 << 10});
      Barrier(node, "ready").arrive_and_wait();
      if (node.rank() == 2) return static_cast<void>(node.acknowledge_failures());
      if (node.rank() == 1) return node.await([] { return false; }, {0});
      std::vector<std::pair<std::string, std::string>> entries;
      entries.reserve(40);
      for (std::size_t i = 0; i < 40; ++i) entries.emplace_back(key_of(i), pattern(i, 20));
      Thread evictor = node.spawn([&] {
        std::this_thread::sleep_for(std::chrono::microseconds(300 + seed % 10 * 100));
        node.evict(1);
      });
      EXPECT_THROW(for (;;) put_all(store, entries), PeerError);
      evictor.join();
      store.for_each_on(0, [&](std::string_view key, std::string_view) { store.erase(key); });
      std::size_t number = 0;
      while (store.host_of(key_of(number)) != 0) ++number;
      store.put(key_of(number), std::string((32 << 10) - 16, 'x'));
    };
    EXPECT_EQ(errors_of(3, body)[0], "") << "seed " << seed;
  }
}

TEST(KvStore, APutThatCannotFitTakesNothing) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 100, .bytes_per_host = 100'000});
    store.put("half", pattern(1, 50'000));
    for (const std::size_t size : {50'000U, 200'000U}) {
      const Counters cost =
          cost_of(node, [&] { EXPECT_THROW(store.put("more", pattern(2, size)), StoreFullError); });
      EXPECT_EQ(cost.operations(), cost.gets);
    }
  });
}

TEST(KvStore, AFullStoreFindsItsOneHoleWithoutASweep) {
  run_nodes(1, [](Node& node) {
    const std::size_t bytes = static_cast<std::size_t>(scaled(320)) * 100'000;
    KvStore store(node, "store", {.bytes_per_host = bytes});
    const std::string value(4000, 'x');
    const auto try_put = [&](std::size_t number) {
      return thrown<StoreFullError>([&] { store.put(key_of(number), value); }).starts_with("no");
    };
    std::size_t count = 0;
    while (try_put(count)) ++count;
    EXPECT_EQ(count, bytes / 4016);
    for (std::size_t i = 0; i < 20; ++i) {
      const Counters cost = cost_of(node, [&] {
        EXPECT_FALSE(try_put(count + i));
        EXPECT_TRUE(store.erase(key_of(i * 997 % count)));
        EXPECT_TRUE(try_put(count + i));
      });
      EXPECT_LE(cost.gets, 30U);
    }
  });
}

TEST(KvStore, ARecordInManyPiecesTakesFewGets) {
  run_nodes(1, [](Node& node) {
    KvStore store(node, "store", {.entries_per_host = 4096, .bytes_per_host = 256 << 10});
    const std::size_t count = fill(store, 110);
    for (std::size_t i = 0; i < count; i += 2) store.erase(key_of(i));
    const std::string key = pattern(1, 5000);
    store.put(key, pattern(2, 100'000));
    EXPECT_LE(cost_of(node, [&] { EXPECT_EQ(store.get(key), pattern(2, 100'000)); }).gets, 25U);
    EXPECT_TRUE(store.erase(key));
    for (std::size_t i = 1; i < count; i += 2) EXPECT_EQ(store.get(key_of(i)), pattern(i, 110));
    store.for_each([&](std::string_view each, std::string_view) { store.erase(each); });
    EXPECT_EQ(fill(store, (256 << 10) - 12), 1U);
  });
}

/// A value is 8 digits, and a size and bytes that follow from them.
std::string sealed(Word number) {
  return std::to_string(number + 10'000'000) + pattern(number, number % 7 == 0 ? number % 3000 : 9);
}

void churn(KvStore& store, std::mt19937 random, int steps) {
  const auto whole = [](const std::string& value) {
    return value == sealed(std::stoul(value.substr(0, 8)) - 10'000'000);
  };
  for (int step = 0; step < steps; ++step) {
    const std::string key = key_of(random() % 16);
    if (random() % 3 == 0) {
      store.erase(key);
    } else if (random() % 2 == 0) {
      put_all(store, {{key, sealed(random() % 1'000'000)},
                      {key_of(random() % 16), sealed(1)},
                      {"lasting", sealed(2)}});
    } else {
      store.put(key, sealed(random() % 1'000'000));
    }
    store.put("lasting", sealed(random() % 1'000'000));
    const auto values = store.get_many(std::array<std::string_view, 2>{"lasting", key});
    ASSERT_TRUE(whole(values[0].value_or("absent")));
    ASSERT_TRUE(whole(values[1].value_or(sealed(0))));
    for (std::string count; store.get("count", count);) {
      if (store.compare_and_set("count", count, std::to_string(std::stoi(count) + 1))) break;
    }
  }
}

TEST(KvStore, ThreadsOfManyNodesChurnWithoutTearingLosingOrLeaking) {
  const int steps = scaled(600);
  for (int seed = 0; seed < static_cast<int>(seeds(1)); ++seed) {
    SCOPED_TRACE(seed);
    run_nodes(3, [=](Node& node) {
      kv::CollidingStore store(node, "store", {12, 60'000, {1}}, 1);
      Barrier done(node, "done");
      const auto dice = [&](int thread) {
        return std::mt19937(static_cast<unsigned>(seed * 6 + node.rank() * 2 + thread));
      };
      store.insert("count", "0");
      Thread other = node.spawn([&] { churn(store, dice(0), steps); });
      churn(store, dice(1), steps);
      other.join();
      done.arrive_and_wait();
      if (node.rank() != 0) return;
      EXPECT_EQ(store.get("count"), std::to_string(6 * steps));
      for (const auto& [key, value] : entries_of(store)) EXPECT_TRUE(store.erase(key));
      EXPECT_EQ(fill(store, 59'000), 1U);
    });
  }
}

/// Erases or writes one of a few keys, with a part of `letters`. The store may be full.
void write_once(KvStore& store, std::mt19937& random, std::string_view letters) {
  const std::string key = key_of(random() % 6);
  if (random() % 4 == 0) store.erase(key);
  try {
    if (random() % 2 == 0) {
      return store.put_many(std::array<KvStore::Entry, 2>{
          {{key, letters.substr(0, 20)}, {key_of(random() % 6), letters.substr(0, 900)}}});
    }
    store.put(key, letters.substr(0, random() % 2 == 0 ? 20 : random() % letters.size()));
  } catch (const StoreFullError&) {
  }
}

/// A thread of rank 0 writes beside the victims, also during recoveries. A store that is first
/// `fragmented` has its long records in pieces.
void outlive_writers(Node& node, Evictions& evictions, std::uint64_t seed, bool fragmented) {
  const std::size_t bytes = fragmented ? 32 << 10 : 640 << 10;
  KvStore store(node, "store", {.entries_per_host = 256, .bytes_per_host = bytes, .hosts = {0}});
  Barrier ready(node, "ready");
  if (node.rank() == 0 && fragmented) {
    const std::size_t count = fill(store, 240);
    for (std::size_t i = 0; i < count; ++i) {
      if (i < 6 || i % 2 == 0) store.erase(key_of(i));
    }
  }
  ready.arrive_and_wait();
  std::mt19937 random(seed * 8 + static_cast<Word>(node.rank()));
  const std::string letters = pattern(1, bytes / 10);
  const auto step = [&] { write_once(store, random, letters); };
  if (evictions.is_victim(node)) return evictions.work(node, step);

  std::atomic<bool> done = false;
  Thread writer = node.spawn([&] {
    while (!done) {
      step();
      expect(letters.starts_with(store.get(key_of(random() % 6)).value_or("")), "it is whole");
    }
    for (std::size_t i = 0; i < 6; ++i) store.erase(key_of(i));
  });
  const std::string whole(bytes, 'x');
  evictions.evict_all(node, [&] { EXPECT_THROW(store.put("all", whole), StoreFullError); });
  done = true;
  writer.join();
  store.for_each([&](std::string_view key, std::string_view) { store.erase(key); });
  const std::size_t announced = 2 * std::min<std::size_t>(1024, bytes / 256);
  EXPECT_NO_THROW(store.put("all", whole.substr(announced + 64)));
}

TEST(KvStore, DeadWritersLeakNoRoom) {
  for (std::uint64_t seed = first_seed(); seed < first_seed() + seeds(8); ++seed) {
    Evictions evictions(1, seed);
    const auto errors =
        errors_of(3, [&](Node& node) { outlive_writers(node, evictions, seed, seed % 2 == 1); });
    EXPECT_EQ(errors[0], "") << "seed " << seed;
  }
}

TEST(KvStore, AClientGetsTheRoomOfTheDeadBackFromAnIdleHost) {
  constexpr std::size_t kKiB = 1024;
  Evictions evictions(2, 1);
  const auto body = [&](Node& node) {
    KvStore store(node, "store", {.bytes_per_host = 2048 * kKiB, .hosts = {1}});
    if (evictions.is_victim(node)) {
      const std::string value(256 * kKiB, 'x');
      evictions.work(node, [&] { store.put("frame", value); });
    }
    if (node.rank() != 0) return static_cast<void>(node.acknowledge_failures());
    evictions.evict_all(node, [] {});
    ASSERT_TRUE(node.await_until(Deadline::clock::now() + std::chrono::seconds(30),
                                 [&] {
                                   return node.shut_out_ranks(1) == Ranks{2, 3, 4};
                                 },
                                 {1}));
    EXPECT_TRUE(store.erase("frame"));
    store.put("large", std::string(1900 * kKiB, 'x'));
  };
  EXPECT_EQ(errors_of(5, body)[0], "");
}

TEST(KvStore, BadInputIsNamed) {
  run_nodes(1, [](Node& node) {
    const auto building = [&](const KvOptions& options) {
      return thrown<UsageError>([&] { const KvStore store(node, "bad", options); });
    };
    EXPECT_THAT(building({.entries_per_host = 0}), HasSubstr("entries_per_host of \"bad\" is 0"));
    EXPECT_THAT(building({.bytes_per_host = 15}), HasSubstr("bytes_per_host"));
    EXPECT_THAT(building({.inline_bytes = 121}), HasSubstr("inline_bytes"));
    EXPECT_THAT(building({.hosts = {1}}), HasSubstr("takes no part"));

    KvStore store(node, "store", {.entries_per_host = 1, .bytes_per_host = 16});
    const std::string text(KvStore::kMaxValueBytes + 1, 'x');
    EXPECT_THAT(thrown<UsageError>([&] { store.put(text, ""); }), HasSubstr("a key of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.put("", text); }), HasSubstr("a value of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.for_each_on(1, {}); }), HasSubstr("no host"));
    EXPECT_THAT(thrown<UsageError>([&] { store.for_each({}); }), HasSubstr("is empty"));
    EXPECT_THAT(thrown<UsageError>([&] { store.get(text); }), HasSubstr("a key of"));
    EXPECT_THAT(thrown<UsageError>([&] { store.erase(text); }), HasSubstr("a key of"));
    const std::vector<std::string_view> keys = {"short", text};
    EXPECT_THAT(thrown<UsageError>([&] { store.get_many(keys); }), HasSubstr("a key of"));
    EXPECT_THAT(thrown<UsageError>([&] {
                  put_all(store, {{"still", ""}, {"", text}});
                }),
                HasSubstr("a value of"));
    EXPECT_TRUE(store.insert("still", "ok"));
  });
}

}  // namespace
}  // namespace farside::testing
