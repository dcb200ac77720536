// No thread of an idle job runs, yet views and deadlocks are noticed.

#include <poll.h>
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "core/helpers.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

long sleeps_of_process() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw;  // NOLINT(cppcoreguidelines-pro-type-union-access)
}

/// True once no other thread of the process has woken for longer than any of the library's timers.
bool comes_to_rest() {
  for (int round = 0; round < 50; ++round) {
    const long before = sleeps_of_process();
    std::this_thread::sleep_for(600ms);
    if (sleeps_of_process() - before <= 1) return true;
  }
  return false;
}

TEST(Idle, NoThreadWakesHoweverItWaits) {
  run_nodes(4, [](Node& node) {
    const Object object(node, "server", "server");
    const auto words = std::make_shared<Region<Word>>(node, "words", 2);
    const auto is_over = [words] { return words->local(1).load() == 1; };
    {
      const Batch batch(node);
      for (Rank peer = 0; peer < node.size(); ++peer) node.put(words->on(peer, 0), 1);
    }
    node.spawn_daemon(object,
                      [is_over](Daemon& daemon) { EXPECT_TRUE(daemon.await_write(is_over)); });
    if (node.rank() == 0) {
      node.spawn([&] { node.await_write(is_over); }).join();
    } else if (node.rank() == 1) {
      Notifier notifier(node);
      pollfd watched = {notifier.descriptor(), POLLIN, 0};
      while (notifier.arm(is_over)) poll(&watched, 1, -1);
    } else if (node.rank() == 2) {
      EXPECT_TRUE(comes_to_rest());
      for (Rank peer = 0; peer < node.size(); ++peer) node.put(words->on(peer, 1), 1);
    }  // rank 3 has finished, and serves its memory
  });
}

TEST(Idle, AStoreThroughALaterViewIsNoticed) {
  run_nodes(1, [](Node& node) {
    const Buffer<Word> word(node);
    std::atomic<int> attempts = 0;
    const Thread waiter =
        node.spawn([&] { node.await_write([&] { return ++attempts, word.local().load() == 1; }); });
    std::this_thread::sleep_for(250ms);
    const std::span<Word> view = word.local_span().view();
    // Without polling, these attempts would take days.
    for (const int before = attempts; attempts < before + 12;) std::this_thread::sleep_for(10ms);
    std::atomic_ref(view[0]).store(1);
  });
}

/// Rank 0 blocks at once. Rank 1 runs `last` long after rank 0's first probe has reached it.
void expect_late_deadlock(const std::function<void(Node&, const std::function<void()>&)>& last) {
  const auto body = [&](Node& node) {
    const Region<Word> word(node, "word", 1);
    const auto block = [&] { node.await_write([&] { return word.local().load() == 1; }); };
    node.rank() == 0 ? block() : last(node, block);
  };
  const std::vector<std::string> errors = errors_of(2, body, {.stall_timeout = 20ms});
  EXPECT_TRUE(mentions(errors[0], {"deadlock", "rank 0 thread 0"}));
}

TEST(Idle, ADeadlockIsFoundWhateverCompletesIt) {
  const auto pause = [] { std::this_thread::sleep_for(100ms); };
  expect_late_deadlock([&](Node&, const auto& block) { pause(), block(); });
  expect_late_deadlock([&](Node&, const auto&) { pause(); });
  expect_late_deadlock([&](Node&, const auto& block) {
    const std::jthread unattached(pause);
    block();
  });
  expect_late_deadlock([&](Node& node, const auto& block) {
    const std::jthread joined([&] {
      const Attachment attachment(node);
      EXPECT_THROW(block(), Error);
    });
    pause();
  });
}

}  // namespace
}  // namespace farside::testing
