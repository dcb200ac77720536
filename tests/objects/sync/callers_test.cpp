// Several threads of a node call one object whose calls are for one thread at a time.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Action = std::function<void()>;
using Block = std::array<Word, 64>;

Block block_of(Word number) {
  Block block;
  block.fill(number);
  return block;
}

/// Makes `call` until it is not refused for an overlap.
void retry_until_admitted(const Action& call) {
  for (;; std::this_thread::yield()) {
    try {
      return call();
    } catch (const UsageError& error) {
      if (std::string_view(error.what()).find("take turns") == std::string_view::npos) throw;
    }
  }
}

/// Two threads of this node run `step` at once, each `rounds` times.
void race(Node& node, Word rounds, const std::function<void(Word thread, Word round)>& step) {
  const auto run = [&](Word thread) {
    for (Word round = 0; round < rounds; ++round)
      retry_until_admitted([&] { step(thread, round); });
  };
  Thread other = node.spawn([&] { run(1); });
  run(0);
  other.join();
}

/// Two threads of rank 0 make `call`, which cannot end before rank 1 has run `answer`.
void expect_one_refused(Node& node, const Action& call, const Action& answer) {
  const Region<Word> refused(node, "refused");
  if (node.rank() == 1) {
    node.await([&] { return refused.local().load() == 1; });
    return answer();
  }
  std::atomic<int> refusals = 0;
  const auto attempt = [&] {
    try {
      call();
    } catch (const UsageError& error) {
      EXPECT_THAT(error.what(),
                  AllOf(HasSubstr("callers_test.cpp"), HasSubstr("thread of rank 0")));
      ++refusals;
      node.put(refused.on(1), 1);
    }
  };
  Thread other = node.spawn(attempt);
  attempt();
  other.join();
  EXPECT_EQ(refusals, 1);
}

TEST(TwoCallers, OneIsRefusedAndTheObjectStaysUsable) {
  run_nodes(2, [](Node& node) {
    Barrier barrier(node, "barrier");
    const auto arrive = [&] { barrier.arrive_and_wait(); };
    expect_one_refused(node, arrive, arrive);
    arrive();

    Group group(node, "group");
    const auto count = [&] { EXPECT_EQ(group.all_reduce(1, Sum()), 2); };
    expect_one_refused(node, count, count);
    count();

    RingBuffer ring(node, "ring", {.writer = 1});
    const auto send = [&] { ring.send(message_of(0, 8)); };
    const auto receive = [&] { EXPECT_EQ(ring.receive(), message_of(0, 8)); };
    expect_one_refused(node, receive, send);
    node.rank() == 0 ? receive() : send();
  });
}

TEST(TwoCallers, ARingLosesAndTearsNothing) {
  const Word rounds = scaled(500);
  run_nodes(2, [&](Node& node) {
    for (int repeat = 0; repeat < 4; ++repeat) {  // each new ring has its bias revoked
      RingBuffer ring(node, "ring", {.capacity = 1 << 16});
      std::array<std::atomic<Word>, 2> sums = {};
      race(node, rounds, [&](Word thread, Word round) {
        Block block = block_of(2 * round + thread);
        if (node.rank() == 0) return ring.send(std::as_bytes(std::span(block)));
        ring.receive(std::as_writable_bytes(std::span(block)));
        expect(block == block_of(block[0]), "a message is whole");
        sums.at(block[0] % 2) += block[0] / 2;
      });
      for (const auto& sum : sums) EXPECT_EQ(sum, node.rank() * rounds * (rounds - 1) / 2);
    }
  });
}

TEST(TwoCallers, VariablesStayWholeAndEndEqual) {
  run_nodes(2, [](Node& node) {
    OwnedVar<Block> variable(node, "variable");
    StateTable<Word> table(node, "table");
    Group group(node, "group");
    Barrier done(node, "done");
    race(node, scaled(500), [&](Word thread, Word round) {
      const Block seen = variable.load();
      expect(seen == block_of(seen[0]), "a value is whole");
      if (node.rank() == 1) return;
      variable.store(block_of(2 * round + thread));
      variable.broadcast();
      table.store((2 * round + thread) % 3);
      table.broadcast();
    });
    done.arrive_and_wait();
    EXPECT_EQ(group.broadcast(variable.load(), 0), variable.load());
    EXPECT_EQ(group.broadcast(table.load(0), 0), table.load(0));
  });
}

TEST(TwoCallers, APopDropsNoMessageButThePeekedOne) {
  run_nodes(2, [](Node& node) {
    RingBuffer ring(node, "ring");
    Barrier sent(node, "sent");
    for (std::size_t n = 0; node.rank() == 0 && n < 4; ++n) ring.send(message_of(n, n));
    sent.arrive_and_wait();
    if (node.rank() == 0) return;
    EXPECT_EQ(ring.peek().size(), 0);
    node.spawn([&] { ring.pop(); }).join();
    EXPECT_THAT(thrown<UsageError>([&] { ring.pop(); }), HasSubstr("another thread has taken"));
    EXPECT_EQ(ring.peek().size(), 1);
    EXPECT_EQ(ring.receive().size(), 1);
    ring.pop();
    EXPECT_EQ(ring.receive().size(), 3);
  });
}

}  // namespace
}  // namespace farside::testing
