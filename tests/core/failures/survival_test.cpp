#include <farside/farside.hpp>
#include <mutex>
#include <thread>

#include "core/failures/one_node_fails.hpp"

namespace farside::testing {
namespace {

using CallsAfterAFailure = OneNodeFails;
using ObjectsAfterAFailure = OneNodeFails;

bool never() { return false; }

TEST_F(CallsAfterAFailure, ThatNameAFailedRankThrowBeforeAndAfterItIsAcknowledged) {
  survive([&](Node& node) {
    const Region<Word> words(node, "words", 4);
    const Remote<Word> far = words.on(kVictim);
    EXPECT_EQ(node.read(far), 0U);  // opens the inline path, or a connection
    fail_victim_and_await_news(node);
    const std::vector<std::function<void()>> calls = {
        [&] { node.put(far, 1); },
        [&] { node.put(words.span_on(kVictim), words.local_span()); },
        [&] { node.get(words.local(), far); },
        [&] { node.read(far); },
        [&] { node.fetch_add(far, 1); },
        [&] { node.compare_swap(far, 0, 1); },
        [&] { node.remote_fence(kVictim); },
        [&] { node.global_fence(kVictim); },
        [&] { node.flush(kVictim); },
        [&] { node.check_alive({kVictim}); },
        [&] { std::ignore = node.await_until(Deadline::min(), never, {kVictim}); },
        [&] { const Region<Word> more(node, "more"); }};
    for (const auto& call : calls) EXPECT_TRUE(blames_victim(call)) << &call - calls.data();
    node.acknowledge(kVictim);
    for (const auto& call : calls) EXPECT_TRUE(blames_victim(call)) << &call - calls.data();
  });
}

TEST_F(CallsAfterAFailure, ThatNameNoRankThrowOnlyUntilTheFailureIsAcknowledged) {
  survive([&](Node& node) {
    const Region<Word> word(node, "word");
    EXPECT_EQ(node.failed_ranks(), Ranks{});
    EXPECT_TRUE(refuses([&] { node.acknowledge(kVictim); }, {"rank 2 has not failed"}));
    node.put(word.on(kVictim), 1);  // never fenced
    fail_victim_and_await_news(node);
    const std::vector<std::function<void()>> calls = {
        [&] { node.global_fence(); }, [&] { node.wait(node.flush()); }, [&] { node.check_alive(); },
        [&] { node.spawn([] {}).join(); },
        [&] { std::ignore = node.await_until(in_ms(1), never); }};
    for (const auto& call : calls) EXPECT_TRUE(blames_victim(call)) << &call - calls.data();
    node.await([] { return true; });
    EXPECT_EQ(node.acknowledge_failures(), Ranks{kVictim});
    for (const auto& call : calls) EXPECT_NO_THROW(call()) << &call - calls.data();
    EXPECT_EQ(node.failed_ranks(), Ranks{kVictim});
  });
}

TEST_F(CallsAfterAFailure, InALoopThatNeverWaitsHearOfIt) {
  survive([&](Node& node) {
    const Region<Word> word(node, "word");
    node.put(word.on(kVictim), 1);
    fail_victim(node);
    EXPECT_TRUE(blames_victim([&] {
      for (const Deadline limit = in_ms(30'000); Deadline::clock::now() < limit;) {
        node.put(word.on(kVictim), 1);
        std::this_thread::yield();
      }
    }));
    node.acknowledge(kVictim);
  });
}

TEST_F(CallsAfterAFailure, AThreadThatEndsBeforeTheAcknowledgementDoesNotFailItsNode) {
  survive([&](Node& node) {
    const Region<Word> word(node, "word");
    std::latch posted(1);
    Thread thread = node.spawn([&] {
      node.put(word.on(kVictim), 1);
      posted.count_down();
      if (node.rank() == kVictim) return;
      EXPECT_TRUE(blames_victim([&] { node.await(never); }));
    });
    posted.wait();
    fail_victim(node);
    thread.join();
    node.acknowledge(kVictim);
  });
}

/// What `run` returns on rank 0, whose memory rank 1 holds to the end.
int status_of_survivor(const Body& survivor, const Body& victim) {
  const std::vector<JobOptions> options = job_of(2);
  std::array<std::optional<Region<Word>>, 2> words;
  std::latch built(2);
  const auto run_as = [&](std::size_t rank, const Body& body) {
    return run(
        [&](Node& node) {
          words.at(rank).emplace(node, "word");
          built.arrive_and_wait();
          body(node);
        },
        options[rank]);
  };
  const std::jthread other([&] { EXPECT_EQ(run_as(1, victim), 1); });
  return run_as(0, survivor);
}

TEST(Run, SucceedsIfAPeerFailsOnlyAfterTheBodyHasReturned) {
  const Body fail_once_it_has_finished = [](Node& node) { const Region<Word> more(node, "more"); };
  EXPECT_EQ(status_of_survivor([](Node&) {}, fail_once_it_has_finished), 0);
}

TEST(Run, FailsIfTheBodyLeavesAKnownFailureUnacknowledged) {
  const Body fail = [](Node&) { throw std::range_error("out of cheese"); };
  const Body hear = [](Node& node) { EXPECT_THROW(node.await(never), PeerError); };
  const Body acknowledge = [&](Node& node) {
    hear(node);
    node.acknowledge(1);
  };
  EXPECT_EQ(status_of_survivor(hear, fail), 1);
  EXPECT_EQ(status_of_survivor(acknowledge, fail), 0);
}

template <class Lock>
void expect_never_granted(Node& node, const std::function<void()>& fail_victim) {
  Lock lock(node, "lock");
  if (node.rank() == 2) lock.lock();
  fail_victim();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(refuses<PeerError>([&] { lock.lock(); }, {"rank 2", "out of cheese"}));
    node.acknowledge(2);
  }
}

TEST_F(ObjectsAfterAFailure, AWeakLockWhoseHolderFailedIsNeverGranted) {
  survive([&](Node& node) { expect_never_granted<WeakLock>(node, [&] { fail_victim(node); }); });
}

TEST_F(ObjectsAfterAFailure, ANodeLockWhoseHolderFailedIsNeverGranted) {
  survive([&](Node& node) { expect_never_granted<NodeLock>(node, [&] { fail_victim(node); }); });
}

TEST_F(ObjectsAfterAFailure, AFreeLockAndABarrierReportAFailedParticipant) {
  survive([&](Node& node) {
    StrongLock lock(node, "lock");
    Barrier barrier(node, "barrier");
    fail_victim_and_await_news(node);
    node.acknowledge(kVictim);
    EXPECT_TRUE(blames_victim([&] { lock.lock(); }));
    EXPECT_TRUE(blames_victim([&] { barrier.arrive_and_wait(); }));
  });
}

TEST_F(ObjectsAfterAFailure, SurvivorsUnwindPastAGuardAndBuildAgain) {
  survive([&](Node& node) {
    {
      StrongLock lock(node, "lock");
      std::unique_lock guard(lock, std::defer_lock);
      if (node.rank() == 0) guard.lock();
      fail_victim_and_await_news(node);
    }
    node.acknowledge_failures();
    StrongLock lock(node, "lock", {.participants = {0, 1}});
    Barrier barrier(node, "barrier", {.participants = {0, 1}});
    const Region<Word> count(node, "count", 1, {.participants = {0, 1}});
    for (int round = 0; round < 5; ++round) {
      const std::scoped_lock guard(lock);
      node.put(count.on(1), node.read(count.on(1)) + 1);
    }
    barrier.arrive_and_wait();
    EXPECT_EQ(node.read(count.on(1)), 10U);
  });
}

TEST_F(ObjectsAfterAFailure, AStrongLockPassesOnWhenAStrangerFails) {
  survive([&](Node& node) {
    const Region<Word> word(node, "word");
    if (node.rank() == kVictim) fail_victim(node);
    StrongLock lock(node, "lock", {.participants = {0, 1}});
    if (node.rank() == 0) {
      const std::scoped_lock guard(lock);
      node.put(word.on(kVictim), 7);
      fail_victim_and_await_news(node);
      node.put(word.on(1), 7);
    } else {
      fail_victim_and_await_news(node);
      const std::scoped_lock guard(lock);
      EXPECT_EQ(word.local().load(), 7U);
    }
    node.acknowledge(kVictim);
  });
}

TEST_F(ObjectsAfterAFailure, ABroadcastReachesTheLivingAndThenThrows) {
  survive([&](Node& node) {
    OwnedVar<Word> news(node, "news");
    fail_victim_and_await_news(node);
    node.acknowledge(kVictim);
    if (node.rank() == 0) {
      news.store(7);
      EXPECT_TRUE(blames_victim([&] { news.broadcast({kVictim, 1}); }));
    }
    EXPECT_EQ(news.await([](Word value) { return value != 0; }), 7U);
  });
}

TEST_F(ObjectsAfterAFailure, ADaemonServesTheSurvivorsAndThenEnds) {
  survive([&](Node& node) {
    const Object echo(node, "echo", "Echo");
    const auto word = std::make_shared<Region<Word>>(echo, "word");
    if (node.rank() == 0) {
      node.spawn_daemon(echo, [word](Daemon& daemon) {
        while (daemon.await([&] { return word->local().load() == 1; })) word->local().store(2);
      });
    }
    fail_victim_and_await_news(node);
    node.acknowledge(kVictim);
    if (node.rank() == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    node.put(word->on(0), 1);
    node.await([&] { return node.read(word->on(0)) == 2; });
  });
}

}  // namespace
}  // namespace farside::testing
