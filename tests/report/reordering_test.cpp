// Each kind of reordering is named, with its remedy.

#include <mutex>

#include "counterexamples.hpp"

namespace farside::counterexamples {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

void await_one(Node& node, Local<Word> flag, Where where = Where::current()) {
  node.await([&] { return flag.load(where) == 1; });
}

TEST(Reordering, AWaitDoesNotMeanThatAPutHasLanded) {
  const Violation violation = violation_of({.nodes = 3}, [](Node& node) {
    const Region<Word> data(node, "data");
    const Region<Word> flag(node, "flag");
    const Region<Word> noise(node, "noise");
    node.put(noise.on((node.rank() + 1) % 3), 9);
    if (node.rank() == 0) {
      node.wait(node.put(data.on(1), 1));
      node.put(flag.on(2), 1);
    } else if (node.rank() == 2) {
      await_one(node, flag.local());
      node.put(flag.on(1), 1);
    } else {
      await_one(node, flag.local());
      expect(data.local().load() == 1, "the data is there");
    }
  });
  EXPECT_THAT(
      plain(violation),
      has_parts({"rank 0 puts 1 to data on rank 1\n", "the put has left, but has not landed",
                 "rank 2's await sees flag = 1", "rank 1 loads data = 0", "rank 0's put lands",
                 "rank 1 fails", "the data is there"}));
  EXPECT_THAT(plain(violation), Not(HasSubstr("noise")));
  EXPECT_THAT(plain(violation), Not(HasSubstr("/")));
  EXPECT_THAT(violation.reordering,
              has_parts({"rank 0's put to flag on rank 2 (reordering_test.cpp:", "overtook",
                         "put to data on rank 1 (reordering_test.cpp:", "global_fence()"}));
  EXPECT_THAT(violation.picture, has_parts({"digraph", "load data = 0"}));
  EXPECT_THAT(violation.picture, Not(HasSubstr("noise")));
}

TEST(Reordering, APointerOvertakesItsTarget) {
  const Violation violation = violation_of({.nodes = 4}, [](Node& node) {
    const Region<Word> child(node, "child");
    const Region<Word> pointer(node, "pointer");
    if (node.rank() == 0) {
      node.wait(node.put(child.on(1), 1));
      node.put(pointer.on(2), 1);
    } else if (node.rank() == 3 && node.read(pointer.on(2)) == 1) {
      expect(node.read(child.on(1)) == 1);
    }
  });
  EXPECT_THAT(plain(violation), has_parts({"rank 3 reads pointer = 1 on rank 2",
                                           "rank 3 reads child = 0 on rank 1"}));
  EXPECT_THAT(violation.reordering, has_parts({"pointer", "overtook", "child", "global_fence()"}));
}

TEST(Reordering, ALongPutTears) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> message(node, "message", 8);
    if (node.rank() == 0) {
      const std::vector<Word> words = {7, 7, 7, 7, 7, 7, 7, 1};
      node.put(message.span_on(1), words);
    } else {
      await_one(node, message.local(7));
      expect(message.local(0).load() == 7);
    }
  });
  EXPECT_THAT(plain(violation), has_parts({"64 bytes", "message[7] = 1", "loads message[0] = 0"}));
  EXPECT_LE(violation.steps.size(), 8);
  EXPECT_THAT(violation.reordering,
              has_parts({"rank 0's put", "torn", "message[7] before message[0]", "two puts"}));
}

TEST(Reordering, ALongGetTears) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> record(node, "record", 2);
    const Region<Word> copy(node, "copy", 2);
    if (node.rank() == 0) {
      record.local(1).store(7);
      record.local(0).store(1);
    } else {
      node.wait(node.get(copy.local_span(), record.span_on(0)));
      expect(copy.local(0).load() == 0 || copy.local(1).load() == 7);
    }
  });
  EXPECT_THAT(violation.reordering,
              has_parts({"rank 1's get", "torn", "record[1] before record[0]", "two gets"}));
}

TEST(Reordering, APutOvertakesAGet) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> x(node, "x");
    const Region<Word> old(node, "old");
    if (node.rank() != 0) return;
    const Work get = node.get(old.local(), x.on(1));
    node.put(x.on(1), 1);
    node.wait(get);
    expect(old.local().load() == 0);
  });
  EXPECT_THAT(plain(violation), has_parts({"posts a get of x on rank 1 into old", "puts 1 to x",
                                           "get reads x = 1", "loads old = 1"}));
  EXPECT_THAT(violation.reordering,
              has_parts({"put to x", "overtook", "get of x", "remote_fence(1)"}));
}

TEST(Reordering, AStoreOvertakesAPutFromIt) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> source(node, "source");
    const Region<Word> x(node, "x");
    if (node.rank() != 0) return;
    source.local().store(1);
    const Work put = node.put(x.on(1), source.local());
    source.local().store(2);
    node.wait(put);
    expect(node.read(x.on(1)) == 1);
  });
  EXPECT_THAT(plain(violation), has_parts({"posts a put from source", "stores source = 2",
                                           "the NIC reads source = 2"}));
  EXPECT_THAT(violation.reordering, has_parts({"store to source", "overtook", "wait for the put"}));
}

TEST(Reordering, ACpuAtomicGetsInsideARemoteOne) {
  const Violation violation = violation_of({}, [](Node& node) {
    const Region<Word> n(node, "n");
    Barrier done(node, "done");
    node.rank() == 0 ? n.local().fetch_add(1) : node.fetch_add(n.on(0), 1);
    done.arrive_and_wait();
    if (node.rank() == 0) expect(n.local().load() == 2);
  });
  EXPECT_THAT(plain(violation), has_parts({"remote fetch_add reads n = 0", "changes n from 0 to 1",
                                           "remote fetch_add lands: n = 1", "loads n = 1"}));
  EXPECT_THAT(
      violation.reordering,
      has_parts({"rank 0's fetch_add", "between the read and the write", "rank 1's remote"}));
}

TEST(Reordering, APutGetsInsideARemoteAtomic) {
  const Violation violation = violation_of({.nodes = 3}, [](Node& node) {
    const Region<Word> w(node, "w");
    if (node.rank() == 2) node.fetch_add(w.on(1), 0);
    if (node.rank() != 0) return;
    node.put(w.on(1), 5);
    expect(node.read(w.on(1)) == 5);
  });
  EXPECT_THAT(violation.reordering, has_parts({"rank 0's put to w", "between", "compare_swap"}));
}

TEST(Reordering, AWeakLockLetsAPutEscape) {
  constexpr int kFirstLine = __LINE__;
  const Violation violation = violation_of({.nodes = 3}, [](Node& node) {
    const Region<Word> counter(node, "counter");
    WeakLock lock(node, "lock");
    Barrier done(node, "done");
    {
      const std::scoped_lock guard(lock);
      node.put(counter.on(0), node.read(counter.on(0)) + 1);
    }
    done.arrive_and_wait();
    if (node.rank() == 0) expect(counter.local().load() == 3);
  });
  const std::string guard_line = std::to_string(kFirstLine + 6);
  EXPECT_THAT(
      violation.steps,
      ::testing::Contains(HasSubstr("calls lock.lock() (reordering_test.cpp:" + guard_line + ")")));
  EXPECT_THAT(plain(violation), has_parts({"calls lock.lock()\n", "calls lock.unlock()\n",
                                           "put has not landed yet"}));
  for (const char* internal : {"ticket", "dispenser", "mutex", "locks.cpp", "flags"}) {
    EXPECT_THAT(plain(violation) + violation.picture, Not(HasSubstr(internal)));
  }
  EXPECT_THAT(violation.reordering, has_parts({"lock.unlock()", "put to counter", "StrongLock"}));
}

TEST(Reordering, InsideAUsersObjectIsVisible) {
  const Violation violation = violation_of({.nodes = 4}, [](Node& node) {
    const Region<Word> x(node, "x");
    const Object barrier(node, "gate", "HastyBarrier");
    const Region<Word> signals(barrier, "signals", 2);
    if (node.rank() == 0) node.put(x.on(3), 1);
    {
      const Call call(barrier, "pass", Where::current());
      for (const int stage : {0, 1}) {
        const auto slot = static_cast<std::size_t>(stage);
        node.put(signals.on((node.rank() + 1 + stage) % 4, slot), 1);
        await_one(node, signals.local(slot));
      }
      node.global_fence();
    }
    if (node.rank() == 3) expect(x.local().load() == 1);
  });
  EXPECT_THAT(plain(violation),
              has_parts({"rank 0 calls gate.pass()", "signals[0]", "loads x = 0"}));
  EXPECT_THAT(violation.reordering, has_parts({"signals[", "overtook", "put to x on rank 3"}));
}

}  // namespace
}  // namespace farside::counterexamples
