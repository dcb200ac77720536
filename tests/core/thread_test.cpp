// Spawned threads, attached threads and daemons.

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

TEST(Threads, EachPostsOnItsOwnAndHasItsOwnIndex) {
  const auto rounds = static_cast<Word>(scaled(5000));
  run_nodes(2, [&](Node& node) {
    const Region<Word> sum(node, "sum");
    const Buffer<Word> started(node);
    CoreBarrier barrier(node);
    PerThread<Word> mine(node);
    const auto work = [&] {
      started.local().fetch_add(1);
      await_value(node, started.local(), 3);
      for (Word round = 0; round < rounds; ++round, ++mine.mine()) node.fetch_add(sum.on(0), 1);
      EXPECT_EQ(mine.mine(), rounds);
    };
    {
      const Thread first = node.spawn(work);
      const Thread second = node.spawn(work);
      work();
    }
    barrier.sync();
    EXPECT_EQ(node.read(sum.on(0)), 6 * rounds);
  });
}

TEST(Threads, StartingAndEndingAreGlobalFences) {
  run_nodes(2, [](Node& node) {
    const Region<Word> word(node, "word");
    const Remote<Word> far = word.on(next_rank(node));
    for (Word round = 1; round <= 10; ++round) {
      node.put(far, 2 * round);
      Thread thread = node.spawn([&] { node.put(far, node.read(far) + 1); });
      thread.join();
      EXPECT_EQ(node.read(far), 2 * round + 1);
    }
  });
}

TEST(Threads, TheProgramsOwnThreadWorksOnlyWhileAttached) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word");
    std::jthread([&] {
      EXPECT_TRUE(refuses([&] { node.put(word.on(0), 1); }, {"not attached", "Attachment"}));
      {
        const Attachment attachment(node);
        { const Attachment again(node); }
        node.put(word.on(0), 2);
      }
      EXPECT_TRUE(refuses([&] { node.read(word.on(0)); }, {"not attached"}));
      EXPECT_EQ(node.counters().puts, 1U);
    }).join();
    EXPECT_EQ(word.local().load(), 2U);
  });
}

TEST(Threads, TheLimitCountsUnjoinedThreadsOnly) {
  const auto body = [](Node& node) {
    const Buffer<Word> go(node);
    for (Word round = 1; round <= 3; ++round) {
      const Thread second = node.spawn([&] { await_value(node, go.local(), round); });
      EXPECT_TRUE(refuses<ResourceError>([&] { node.spawn([] {}); }, {"2", "max_threads"}));
      go.local().store(round);
    }
  };
  run_nodes(1, body, {.max_threads = 2});
}

/// The index that a thread gets now.
int next_index(Node& node) {
  int index = -1;
  node.spawn([&] { index = node.thread_index(); }).join();
  return index;
}

/// A thread that has ended, and is not joined.
Thread ended_thread(Node& node) {
  struct Farewell {
    std::atomic<bool>* ended;
    ~Farewell() { *ended = true; }
  };
  std::atomic<bool> ended = false;
  Thread thread = node.spawn([&] { thread_local const Farewell farewell{&ended}; });
  node.await([&] { return ended.load(); });
  return thread;
}

TEST(Threads, AnIndexIsTakenUntilTheJoinAndTheLowestGoesFirst) {
  const auto body = [](Node& node) {
    Thread first = ended_thread(node);
    Thread second = ended_thread(node);
    EXPECT_EQ(next_index(node), 3);
    {
      const Thread third = ended_thread(node);
      EXPECT_TRUE(refuses<ResourceError>([&] { node.spawn([] {}); }, {"join", "max_threads"}));
    }
    second.join();
    EXPECT_EQ(next_index(node), 2);
    first.join();
    EXPECT_EQ(next_index(node), 1);
  };
  run_nodes(1, body, {.max_threads = 4});
}

TEST(Threads, TheIndexOfAnAttachmentOrADaemonIsFreeOnceItEnds) {
  run_nodes(1, [](Node& node) {
    std::jthread([&] {
      for (int round = 0; round < 2; ++round) {
        const Attachment attachment(node);
        EXPECT_EQ(node.thread_index(), 1);
      }
    }).join();
    node.spawn_daemon(Object(node, "brief", "Brief"), [](Daemon&) {});
    const Deadline deadline = in_ms(30'000);
    while (next_index(node) != 1) ASSERT_LT(Deadline::clock::now(), deadline);
  });
}

TEST(Threads, WorkBelongsToTheThreadThatPostedIt) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word");
    Work foreign = node.put(word.on(0), 1);
    const auto misuse = [&] {
      EXPECT_TRUE(refuses([&] { node.wait(foreign); }, {"Work", "thread"}));
      EXPECT_TRUE(refuses([&] { (void)node.test(foreign); }, {"Work", "thread"}));
      const Work own = node.put(word.on(0), 2);
      EXPECT_TRUE(refuses([&] { foreign | own; }, {"Work", "thread"}));
      foreign = own;
    };
    node.spawn(misuse).join();
    node.spawn(misuse).join();  // the same index, but another thread
  });
}

TEST(Threads, AnEscapedExceptionFailsTheNodeAndEndsItsAwaits) {
  const std::vector<std::string> errors = errors_of(1, [](Node& node) {
    Thread thread = node.spawn([] { throw std::range_error("out of cheese"); });
    EXPECT_TRUE(refuses<std::exception>([&] { node.await([] { return false; }); }, {"cheese"}));
    EXPECT_TRUE(refuses<std::range_error>([&] { thread.join(); }, {"cheese"}));
    thread.join();
  });
  EXPECT_TRUE(mentions(errors[0], {"out of cheese"}));
}

TEST(Threads, ANodeThatThrowsDoesNotHangOnAThreadThatAwaitsIt) {
  const std::vector<std::string> errors = errors_of(1, [](Node& node) {
    const Thread waiter = node.spawn([&] { node.await([] { return false; }); });
    throw std::range_error("out of cheese");
  });
  EXPECT_TRUE(mentions(errors[0], {"out of cheese"}));
}

TEST(Daemons, OneServesAfterItsNodeHasFinishedUntilAllHaveLetGo) {
  std::atomic<Word> served = 0;
  run_nodes(2, [&](Node& node) {
    const Object doubler(node, "doubler", "Doubler");
    const auto box = std::make_shared<Region<Word>>(node, doubler.part("box"));
    if (node.rank() == 0) {
      node.spawn_daemon(doubler, [&node, &served, box](Daemon& daemon) {
        while (daemon.await([&] { return box->local().load() != served; })) {
          served = box->local().load();
          node.put(box->on(1), 2 * served);
        }
      });
      return;
    }
    for (Word request = 1; request <= 10; ++request) {
      node.put(box->on(0), request);
      await_value(node, box->local(), 2 * request);
    }
    node.put(box->on(0), 99);  // nobody waits for the answer, yet it is served
  });
  EXPECT_EQ(served.load(), 99U);
}

TEST(Daemons, ThePartsThatOneHoldsGiveUpTheirNamesWithTheWhole) {
  run_nodes(1, [](Node& node) {
    auto old_part = std::make_unique<Region<Word>>(Object(node, "whole", "Whole"), "part");
    const Object whole(node, "whole", "Whole");
    const Region<Word> part(whole, "part");
    EXPECT_NE(part.on(0), old_part->on(0));
    old_part.reset();
    EXPECT_THROW(Region<Word>(whole, "part"), UsageError);
  });
}

TEST(Daemons, OneEndsWithItsObjectWhileTheNodeGoesOn) {
  run_nodes(2, [](Node& node) {
    const auto ended = std::make_shared<Buffer<Word>>(node);
    for (Word round = 1; round <= 3; ++round) {
      node.spawn_daemon(Object(node, "idle", "Idle"), [ended](Daemon& daemon) {
        EXPECT_FALSE(daemon.await([] { return false; }));
        ended->local().fetch_add(1);
      });
      await_value(node, ended->local(), round);
    }
  });
}

}  // namespace
}  // namespace farside::testing
