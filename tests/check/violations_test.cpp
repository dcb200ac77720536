#include <atomic>
#include <csignal>
#include <thread>

#include "checks.hpp"
#include "support/leaks.hpp"

namespace farside::testing {
namespace {

class Dropped : public ::testing::Test {
  LeaksExpected leaks_;
};

Word overflow(Word depth) {  // NOLINT(misc-no-recursion)
  Word (*volatile again)(Word) = overflow;
  return again(depth + 1) / (depth | 1);
}

TEST_F(Dropped, ThreadsAreCrashes) {
  violates(Kind::kCrash, {}, [](Node&) { std::raise(SIGSEGV); });
  violates(Kind::kCrash, {}, [](Node&) { std::abort(); });
  violates(Kind::kCrash, {}, [](Node&) { std::terminate(); });
  violates(Kind::kCrash, {}, [](Node&) { overflow(0); });
}

TEST_F(Dropped, SpinOnOrdinaryMemoryStops) {
  stops("ordinary memory", {.timeout = std::chrono::milliseconds(400)}, [](Node&) {
    for (const std::atomic<bool> flag; !flag;) {
    }
  });
}

TEST(Violations, Exceptions) {
  violates(Kind::kExpectation, {}, [](Node&) { EXPECT_ANY_THROW(expect(false)); });
  violates(Kind::kException, {}, [](Node&) { throw 1; });
  violates(Kind::kException, {}, [](Node& node) { node.spawn([] { throw Error("lost"); }); });
}

TEST(Violations, OutOfBounds) {
  const auto reads = [](std::function<Remote<Word>(Node&, const Region<Word>&)> address) {
    violates(Kind::kOutOfBounds, {}, [&](Node& node) {
      const Region<Word> x(node, "x", 1, {.hosts = {0}});
      node.read(address(node, x));
    });
  };
  reads([](Node&, const auto& x) { return x.on(0, 1); });
  reads([](Node&, const auto& x) { return Remote<Word>::unpack(x.on(0).pack() + 8); });
  reads([](Node&, const auto& x) {
    return Remote<Word>::unpack(x.on(0).pack() + (Word{1} << detail::kRankShift));
  });
  reads([](Node& node, const auto&) { return Region<Word>(node, "gone").on(0); });
}

TEST(Violations, AContendedSpinLockSpins) {
  violates(Kind::kSpin, {.max_executions = 200}, [](Node& node) {
    const Region<Word> lock(node, "lock");
    while (node.compare_swap(lock.on(0), 0, 1) != 0) {
    }
    node.compare_swap(lock.on(0), 1, 0);
  });
}

TEST(Violations, DeadlocksAndSpins) {
  using Probe = bool (*)(Node&, const Region<Word>&);
  for (const Probe test : std::initializer_list<Probe>{
           [](Node&, const auto& x) { return x.local().load() == 1; },
           [](Node& node, const auto& x) { return node.read(x.on(0)) == 1; },
           [](Node&, const auto& x) { return x.local().compare_swap(1, 2) == 1; },
           [](Node& node, const auto& x) { return node.compare_swap(x.on(0), 1, 2) == 1; }}) {
    for (const std::uint64_t samples : {0, 5}) {
      violates(Kind::kDeadlock, {.samples = samples}, [&](Node& node) {
        const Region<Word> x(node, "x");
        node.await([&] { return test(node, x); });
      });
    }
    violates(Kind::kSpin, {.nodes = 1}, [&](Node& node) {
      for (const Region<Word> x(node, "x"); !test(node, x);) {
      }
    });
  }
  violates(Kind::kSpin, {.nodes = 1}, [](Node& node) {
    for (const Region<Word> x(node, "x"); x.local().fetch_add(0) == 0;) {
    }
  });
  violates(Kind::kSpin, {.nodes = 1}, [](Node& node) {
    const Region<Word> x(node, "x");
    for (const Work put = node.put(x.on(0), 1); !node.test(put);) {
    }
  });
  violates(Kind::kDeadlock, {}, [](Node& node) { node.await([] { return false; }); });
  violates(Kind::kDeadlock, {}, [](Node& node) {
    const Object object(node, "object", "Stuck");
    node.spawn_daemon(object, [&node](Daemon&) { node.await([] { return false; }); });
  });
}

TEST(Violations, Building) {
  violates(Kind::kException, {}, [](Node& node) { Region<Word>(node, "x", 1 + node.rank()); });
  violates(Kind::kDeadlock, {},
           [](Node& node) { Region<Word>(node, std::to_string(node.rank())); });
}

TEST(Unmodelled, StopsClearly) {
  stops("evict", {.nodes = 2}, [](Node& node) {
    if (node.acknowledge_failures().empty()) node.evict(1 - node.rank());
  });
  stops("view", {}, [](Node& node) { (void)Buffer<Word>(node).local_span().view(); });
  stops("registers", {}, [](Node& node) {
    std::array<Word, 1> own = {};
    const Buffer<Word> buffer(node, own);
  });
  stops("Node::spawn", {}, [](Node& node) {
    std::thread([&] { EXPECT_THROW(Attachment{node}, UsageError); }).join();
  });
  stops("ordinary memory", {.nodes = 1}, [](Node& node) {
    std::atomic<bool> flag;
    const Thread setter = node.spawn([&] { flag = true; });
    node.await([&] { return flag.load(); });
  });
}

TEST_F(Dropped, ForeignThreadStopsTheCheck) {
  if (__lsan_disable != nullptr) GTEST_SKIP() << "the sanitizer cannot follow that thread's end";
  stops("Node::spawn", {}, [](Node& node) { std::thread([&] { node.memory_fence(); }).join(); });
}

TEST(Limits, MakeACheckIncomplete) {
  const Body big = [](Node& node) {
    const Region<Word> x(node, "x");
    for (int round = 0; round < 20; ++round) node.put(x.on(0), 1);
  };
  stops("executions", {.max_executions = 3}, big);
  stops("steps", {.max_steps = 5}, big);
  stops("time", {.timeout = std::chrono::milliseconds(50)}, big);
  stops("memory", {.max_memory = 1}, big);
}

}  // namespace
}  // namespace farside::testing
