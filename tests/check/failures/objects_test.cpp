// Each object keeps what its page promises through one crash. In all of these, no call may hang or
// throw anything but PeerError.

#include "check/failures/crashes.hpp"
#include "farside/farside.hpp"

namespace farside::testing {
namespace {

struct Pair {
  Word first, second;
};

/// Drops the executions in which the build throws, which are alike for all objects.
template <class Type, class... Arguments>
std::unique_ptr<Type> built(Arguments&&... arguments) try {
  return std::make_unique<Type>(std::forward<Arguments>(arguments)...);
} catch (const PeerError&) {
  assume(false);
  throw;
}

TEST(ThroughACrash, ABarrierThatReturnsHasDeliveredAll) {
  verified(crash_of(3), [](Node& node) {
    const auto words = built<Region<Word>>(node, "words");
    const auto barrier = built<Barrier>(node, "barrier");
    if (node.rank() == 0) node.put(words->on(1), 1);
    barrier->arrive_and_wait();
    if (node.rank() == 1) expect(words->local().load() == 1);
  });
}

TEST(ThroughACrash, AFinalCheckSeesAllOrDoesNotRun) {
  verified(crash_of(2), [](Node& node) {
    const auto words = built<Region<Word>>(node, "words");
    const auto final_check = built<FinalCheck>(node, "final");
    node.put(words->on(1 - node.rank()), 1);
    final_check->run([&] { expect(words->local().load() == 1 && node.read(words->on(1)) == 1); });
  });
}

/// No holder sees the half-written data of another, and none is let in after an error.
template <class Lock>
void update_under(Node& node, Lock&& lock, const Region<Word>& words) {
  const auto update = [&] {
    const std::scoped_lock held(lock);
    const Word first = node.fetch_add(words.on(0, 0), 1);
    expect(node.fetch_add(words.on(0, 1), 1) == first);
  };
  if (throws(update))
    expect(throws([&] { lock.lock(); }) && throws([&] { std::ignore = lock.try_lock(); }));
}

template <class Lock>
class LockThroughACrash : public ::testing::Test {};
using LocksThatCrash = ::testing::Types<WeakLock, NodeLock, StrongLock, AsymmetricLock>;
TYPED_TEST_SUITE(LockThroughACrash, LocksThatCrash);

TYPED_TEST(LockThroughACrash, IsNotGrantedAfterItsHolder) {
  verified(crash_of(2), [](Node& node) {
    const auto words = built<Region<Word>>(node, "words", 2);
    update_under(node, *built<TypeParam>(node, "lock"), *words);
  });
}

TEST(ThroughACrash, ALockTableDoesNotGrantALockAfterItsHolder) {
  verified(crash_of(2), [](Node& node) {
    const auto words = built<Region<Word>>(node, "words", 2);
    update_under(node, (*built<LockTable>(node, "locks", 2))[1], *words);
  });
}

TEST(ThroughACrash, AnAtomicNeedsOnlyItsHome) {
  verified(crash_of(3, {1}), [](Node& node) {
    const auto counter = built<Atomic>(node, "counter");
    expect(!throws([&] {
      const Word before = node.rank() == 1 ? counter->exchange(5) : counter->fetch_add(1);
      if (node.rank() == 2) expect(counter->load() > before);
    }));
  });
}

TEST(ThroughACrash, AnScRegionKeepsTheOrderOfWrites) {
  verified(crash_of(3, {0}), [](Node& node) {
    const auto words = built<ScRegion<Word>>(node, "words");
    if (node.rank() == 0) words->write({1}, 1), words->write({2}, 1);
    if (node.rank() == 2 && words->read({2}) == 1) expect(words->read({1}) == 1);
  });
}

TEST(ThroughACrash, ASharedVarGivesAValueThatWasStored) {
  verified(crash_of(3), [](Node& node) {
    const auto variable = built<SharedVar<Word>>(node, "variable");
    if (node.rank() == 0) variable->store(7), variable->broadcast();
    expect(!throws([&] { expect(variable->load() % 7 == 0); }));
  });
}

TEST(ThroughACrash, AnOwnedVarStaysWhole) {
  verified(crash_of(2), [](Node& node) {
    const auto variable = built<OwnedVar<Pair>>(node, "variable");
    if (node.rank() == 0) return variable->store({1, 1}), void(variable->broadcast());
    if (throws([&] { variable->await([](Pair it) { return it.first == 1; }); })) node.evict(0);
    const Pair seen = variable->load();
    expect(seen.first == seen.second);
  });
}

TEST(ThroughACrash, AStateTablesRowsStayWhole) {
  verified(crash_of(2), [](Node& node) {
    const auto table = built<StateTable<Pair>>(node, "table");
    if (node.rank() == 0) return table->store({1, 1}), void(table->broadcast());
    if (throws([&] { table->await(0, [](Pair it) { return it.first == 1; }); })) node.evict(0);
    const Pair seen = table->load(0);
    expect(seen.first == seen.second);
  });
}

TEST(ThroughACrash, AVersionedRecordIsWholeOrThrows) {
  verified(crash_of(2), [](Node& node) {
    const auto record = built<Versioned<Pair>>(node, "record");
    if (node.rank() == 1) return void(record->write({1, 1}));
    const auto [seen, version] = record->read();
    expect(seen.first == version && seen.second == version);
  });
}

TEST(ThroughACrash, ARingGivesAPrefixOfItsMessages) {
  verified(crash_of(2), [](Node& node) {
    const auto ring = built<RingBuffer>(node, "ring", RingOptions{.capacity = 64});
    for (const Word number : {1, 2}) {
      Pair message = {number, number};
      const std::span bytes = std::as_writable_bytes(std::span(&message, 1));
      node.rank() == 0 ? ring->send(bytes) : expect(ring->receive(bytes) == sizeof message);
      expect(message.first == number && message.second == number);
    }
  });
}

TEST(ThroughACrash, ACallIsAnsweredOrThrowsAndIsHandledWholeAtMostOnce) {
  verified(crash_of(2), [](Node& node) {
    const auto swap = [handled = 0](Pair pair) mutable {
      expect(++handled == 1 && pair.first == 1 && pair.second == 2);
      return Pair{2, 1};
    };
    const auto rpc = built<Rpc<Pair(Pair)>>(node, "rpc", swap, RpcOptions{.servers = {0}});
    if (node.rank() == 0) return;
    const Pair reply = rpc->call(0, {1, 2});
    expect(reply.first == 2 && reply.second == 1);
  });
}

TEST(ThroughACrash, AGroupsResultIsRightOrThrows) {
  verified(crash_of(2), [](Node& node) {
    const auto group = built<Group>(node, "group", GroupOptions{.piece_bytes = 64});
    expect(group->all_reduce(Word(node.rank()) + 1, Sum()) == 3);
  });
}

TEST(ThroughACrash, ARomeTakesBackADeadReadersPin) {
  verified(crash_of(2, {1}), [](Node& node) {
    const auto rome = built<RawRome>(
        node, "rome", RomeOptions{.base_capacity = 8, .log_capacity = 0, .versions = 2});
    if (node.rank() == 1) return void(rome->pin());
    assume(!node.failed_ranks().empty());
    node.evict(1);
    const std::array<std::byte, 8> base = {};
    expect(rome->try_compact(base) && rome->try_compact(base));
  });
}

TEST(ThroughACrash, AHeapTakesBackWhatADeadNodeWasFreeing) {
  verified(crash_of(2, {1}), [](Node& node) {
    const auto heap = built<Heap>(
        node, "heap", HeapOptions{.bytes_per_host = 2 * Heap::kGranuleBytes, .hosts = {0}});
    if (node.rank() == 1) return heap->free(heap->allocate(Word{1}));
    assume(!node.failed_ranks().empty());
    node.evict(1);
    expect(node.read(heap->allocate(Word{2})) == 2);
  });
}

TEST(ThroughACrash, AKvStoreHasTheOldValueOrTheNew) {
  verified(crash_of(2, {1}), [](Node& node) {
    const auto store = built<KvStore>(
        node, "store", KvOptions{.entries_per_host = 4, .bytes_per_host = 1024, .hosts = {0}});
    if (node.rank() == 1) return store->put("key", "new");
    assume(!node.failed_ranks().empty());
    expect(!throws([&] {
      expect(store->get("key").value_or("new") == "new");
      store->put("key", "own");
      expect(store->get("key").has_value());
    }));
  });
}

/// The store has room for two values, so rank 0 may have to take back that of rank 1's last put.
TEST(ThroughACrash, AKvStoreWithCopiesShowsNoPutThatWasLost) {
  CheckOptions options = crash_of(3, {1});
  options.max_threads = 1;
  verified(options, [](Node& node) {
    const auto store = built<KvStore>(
        node, "store",
        KvOptions{.entries_per_host = 1, .bytes_per_host = 32, .hosts = {0}, .inline_bytes = 8});
    if (node.rank() == 1) {
      for (const char* value : {"first", "old", "lost"}) store->put("k", value);
      return;
    }
    assume(!node.shut_out_ranks(0).empty());
    if (node.rank() == 0) return assume(store->compare_and_set("k", "old", "new"));
    if (store->get("k") == "lost") expect(store->get("k") == "lost");
  });
}

TEST(ThroughACrash, ARangeStoreHasTheOldValueOrTheNew) {
  verified(crash_of(2, {1}), [](Node& node) {
    const auto store = built<RangeStore>(
        node, "store",
        RangeOptions{.hosts = {0}, .bytes_per_partition = 256, .log_bytes = 64, .versions = 4});
    if (node.rank() == 1) return store->put("key", "new");
    assume(!node.failed_ranks().empty());
    expect(!throws([&] { expect(store->get("key").value_or("new") == "new"); }));
  });
}

}  // namespace
}  // namespace farside::testing
