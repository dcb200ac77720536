// An event loop sleeps on a Notifier's descriptor, and no write or failure is lost on it.

#include <poll.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <random>
#include <thread>

#include "base/system.hpp"
#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

/// Only a lost wake-up makes a test wait this long.
constexpr std::chrono::milliseconds kNeverComes = 30s;

bool is_readable(const Notifier& notifier, std::chrono::milliseconds within = 0ms) {
  pollfd watched = {notifier.descriptor(), POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(within.count())) == 1;
}

/// Runs an event loop until `ready`.
template <class Predicate>
void loop_until(Notifier& notifier, Predicate ready) {
  while (notifier.arm(ready)) ASSERT_TRUE(is_readable(notifier, kNeverComes));
}

/// Runs an event loop until it is left alone, which on verbs takes the writers' consent.
void fall_asleep(Notifier& notifier) {
  const Deadline end = Deadline::clock::now() + kNeverComes;
  do {
    ASSERT_TRUE(notifier.arm([] { return false; }));
    ASSERT_LT(Deadline::clock::now(), end);
  } while (is_readable(notifier, 30ms));
}

void spin_until(const std::atomic<Word>& step, Word reached) {
  while (step < reached) std::this_thread::sleep_for(1ms);
}

TEST(Notifier, IsReadableUnlessArmed) {
  run_nodes(1, [](Node& node) {
    const Buffer<Word> word(node);
    Notifier notifier(node);
    EXPECT_TRUE(is_readable(notifier));
    fall_asleep(notifier);
    EXPECT_FALSE(notifier.arm([] { return true; }));
    EXPECT_TRUE(is_readable(notifier));
    fall_asleep(notifier);
    word.local().store(1);
    EXPECT_TRUE(is_readable(notifier, kNeverComes));
    EXPECT_TRUE(is_readable(notifier));
    // Writers are back on their fast path.
    detail::Sleepers& sleepers = *detail::Registration::of(word.local().place().key)->sleepers;
    EXPECT_EQ(std::atomic_ref(sleepers.count).load(), 0U);
  });
}

TEST(Notifier, EveryWriteOfAPeerWakesASleepingLoop) {
  std::atomic<Word> asleep = 0;
  std::atomic<Word> seen = 0;
  run_nodes(2, [&](Node& node) {
    const Region<Word> words(node, "words", 64);
    const RemoteSpan<Word> far = words.span_on(0);
    Notifier notifier(node);
    Word step = 0;
    // On verbs the first also connects. No fence follows any of them.
    for (const std::function<void()>& write : std::initializer_list<std::function<void()>>{
             [&] { node.put(far[0], step); }, [&] { node.fetch_add(far[0], 1); },
             [&] { node.fetch_add(words.local(1), far[0], 1); },
             [&] { node.put(far, std::array<Word, 64>{step}); },
             [&] { node.put_with_signal(far[1], Word{7}, far[0], step); },
             [&] {
               const Batch batch(node);  // the write lands long after it was posted
               node.put(far[0], step);
               spin_until(seen, step);
             }}) {
      ++step;
      if (node.rank() == 0) {
        fall_asleep(notifier);
        asleep = step;
        EXPECT_TRUE(is_readable(notifier, kNeverComes)) << "write " << step;
        loop_until(notifier, [&] { return words.local().load() == step; });
        seen = step;
      } else {
        spin_until(asleep, step);
        write();
        spin_until(seen, step);
      }
    }
  });
}

TEST(Notifier, AWriteThatIsHeldBackWhileTheLoopFallsAsleepWakesIt) {
  std::atomic<Word> step = 0;
  run_nodes(2, [&](Node& node) {
    const Region<Word> word(node, "word", 1);
    if (node.rank() == 1) {
      const Batch batch(node);
      node.put(word.on(0), 1);
      step = 1;
      return spin_until(step, 2);
    }
    spin_until(step, 1);
    Notifier notifier(node);
    loop_until(notifier, [&] { return word.local().load() == 1; });
    step = 2;
  });
}

TEST(Notifier, TheResultOfAGetWakesASleepingLoop) {
  run_nodes(1, [](Node& node) {
    const Region<Word> words(node, "words", 2);
    words.local(1).store(5);
    Notifier notifier(node);
    fall_asleep(notifier);
    const Batch batch(node);
    node.get(words.local(0), words.on(0, 1));
    EXPECT_TRUE(is_readable(notifier, kNeverComes));
    loop_until(notifier, [&] { return words.local(0).load() == 5; });
  });
}

TEST(Notifier, LoopsOnSeveralThreadsLoseNoWriteThatRacesWithArming) {
  constexpr std::size_t kLoops = 2;
  run_nodes(2, [](Node& node) {
    const Region<Word> turns(node, "turns", kLoops);
    const auto play = [&](std::size_t loop) {
      Notifier notifier(node);
      std::mt19937 random(loop);
      for (Word turn = 1; turn <= 100; ++turn) {
        if (node.rank() == 1)
          loop_until(notifier, [&] { return turns.local(loop).load() == turn; });
        const Deadline moment = Deadline::clock::now() + random() % 120 * 1us;
        while (Deadline::clock::now() < moment) continue;
        node.put(turns.on(next_rank(node), loop), turn);
        if (node.rank() == 0)
          loop_until(notifier, [&] { return turns.local(loop).load() == turn; });
      }
    };
    const Thread other = node.spawn([&] { play(1); });
    play(0);
  });
}

TEST(Notifier, EachArmingGivesAnEdgeTriggeredLoopAnEdge) {
  run_nodes(1, [](Node& node) {
    Notifier notifier(node);
    const base::Descriptor loop(epoll_create1(EPOLL_CLOEXEC));
    epoll_event event = {.events = EPOLLIN | EPOLLET, .data = {}};
    ASSERT_EQ(epoll_ctl(loop.get(), EPOLL_CTL_ADD, notifier.descriptor(), &event), 0);
    for (int round = 0; round < 3; ++round) {
      EXPECT_EQ(epoll_wait(loop.get(), &event, 1, 0), 1);
      EXPECT_EQ(epoll_wait(loop.get(), &event, 1, 0), 0);
      notifier.arm([] { return true; });
    }
  });
}

TEST(Notifier, APredicateThatReadsRemoteMemoryIsPolled) {
  std::atomic<Word> asleep = 0;
  run_nodes(2, [&](Node& node) {
    const Region<Word> word(node, "word", 1);
    if (node.rank() == 1) {
      spin_until(asleep, 1);
      word.local().store(1);
      return spin_until(asleep, 2);
    }
    Notifier notifier(node);
    const auto is_set = [&] { return node.read(word.on(1)) == 1; };
    fall_asleep(notifier);
    EXPECT_TRUE(notifier.arm(is_set));
    asleep = 1;
    EXPECT_TRUE(is_readable(notifier, kNeverComes));
    loop_until(notifier, is_set);
    asleep = 2;
  });
}

TEST(Notifier, AFailureWakesTheLoopWhichMayGoOn) {
  std::atomic<Word> asleep = 0;
  const std::vector<std::string> errors = errors_of(2, [&](Node& node) {
    if (node.rank() == 1) {
      spin_until(asleep, 1);
      throw std::runtime_error("out of luck");
    }
    Notifier notifier(node);
    fall_asleep(notifier);
    asleep = 1;
    EXPECT_TRUE(is_readable(notifier, kNeverComes));
    EXPECT_TRUE(
        refuses<PeerError>([&] { loop_until(notifier, [] { return false; }); }, {"out of luck"}));
    EXPECT_TRUE(is_readable(notifier));
    node.acknowledge(1);
    fall_asleep(notifier);
  });
  EXPECT_EQ(errors[0], "");
}

TEST(Notifier, ASleepingLoopIsNoDeadlock) {
  const auto body = [](Node& node) {
    const Region<Word> word(node, "word", 1);
    if (node.rank() == 1) return node.await_write([&] { return word.local().load() == 1; });
    Notifier notifier(node);
    for (const Deadline end = in_ms(150); Deadline::clock::now() < end;) fall_asleep(notifier);
    node.put(word.on(1), 1);
  };
  run_nodes(2, body, {.stall_timeout = 20ms});
}

TEST(Notifier, RefusesMisuse) {
  run_nodes(1, [](Node& node) {
    const Region<Word> word(node, "word", 1);
    Notifier notifier(node);
    const auto never = [] { return false; };
    EXPECT_TRUE(refuses([&] { notifier.arm(never, {3}); }, {"rank 3"}));
    EXPECT_TRUE(
        refuses([&] { notifier.arm([&] { return node.put(word.on(0), 1), false; }); }, {"await"}));
    std::thread([&] {
      EXPECT_TRUE(refuses([&] { notifier.arm(never); }, {"not attached"}));
    }).join();
    EXPECT_TRUE(is_readable(notifier));
  });
}

TEST(Notifier, AForkedChildLeavesItsParentsAlone) {
  run_nodes(1, [](Node& node) {
    const Buffer<Word> word(node);
    std::optional<Notifier> notifier(std::in_place, node);
    fall_asleep(*notifier);
    const pid_t child = fork();
    if (child == 0) {
      const bool is_refused = refuses([&] { notifier->arm([] { return true; }); }, {"fork"}) &&
                              refuses([&] { const Notifier another(node); }, {"fork"});
      notifier.reset();
      _exit(is_refused ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    word.local().store(1);
    EXPECT_TRUE(is_readable(*notifier, kNeverComes));
  });
}

}  // namespace
}  // namespace farside::testing
