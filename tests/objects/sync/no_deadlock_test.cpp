// A long wait that something may yet end is not reported as a deadlock.

#include <gmock/gmock.h>
#include <semaphore.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "farside/farside.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;

/// Rank 0 is blocked in a barrier all the while that rank 1 takes over `delay`.
void expect_no_deadlock(const std::function<void(Node&, Local<Word>)>& delay) {
  const auto body = [&](Node& node) {
    Barrier barrier(node, "barrier");
    const Buffer<Word> flag(node);
    if (node.rank() == 1) delay(node, flag.local());
    barrier.arrive_and_wait();
  };
  EXPECT_THAT(errors_of(2, body, {.stall_timeout = 50ms}), Each(""));
}

TEST(NoDeadlock, WhileAnAwaitMayBeWatchingAClock) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const Deadline end = Deadline::clock::now() + 300ms;
    node.await([&] { return flag.load() == 1 || Deadline::clock::now() > end; }, {0});
  });
}

TEST(NoDeadlock, WhileAWaitHasADeadline) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    EXPECT_FALSE(
        node.await_write_until(Deadline::clock::now() + 300ms, [&] { return flag.load() == 1; }));
  });
}

TEST(NoDeadlock, WhileAThreadMayYetAttach) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread late([&] {
      std::this_thread::sleep_for(300ms);
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

TEST(NoDeadlock, WhileAThreadAwaitsASignalHandler) {
  static sem_t stop;
  sem_init(&stop, 0, 0);
  std::signal(SIGALRM, [](int) { sem_post(&stop); });
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread stopper([&] {
      ualarm(300'000, 0);
      while (sem_wait(&stop) != 0) continue;
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
  std::signal(SIGALRM, SIG_DFL);
}

TEST(NoDeadlock, WhileAThreadWorksInAnotherJob) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const std::jthread other([&] {
      Job job(job_of(1).front());
      std::this_thread::sleep_for(300ms);
      const Attachment attachment(node);
      flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

TEST(NoDeadlock, WhileADaemonMayBeWatchingAClock) {
  expect_no_deadlock([](Node& node, Local<Word> flag) {
    const Object timer(node, "timer", "Timer", {1});
    node.spawn_daemon(timer, [flag, end = Deadline::clock::now() + 300ms](Daemon& daemon) {
      if (daemon.await([&] { return Deadline::clock::now() > end; })) flag.store(1);
    });
    node.await_write([&] { return flag.load() == 1; });
  });
}

TEST(NoDeadlock, WhileAnyThreadRunsThoughARankHasFinished) {
  const auto body = [](Node& node) {
    StrongLock gate(node, "gate");
    Barrier taken(node, "taken");
    std::unique_lock held(gate, std::defer_lock);
    if (node.rank() == 2) held.lock();
    taken.arrive_and_wait();
    if (node.rank() == 2) std::this_thread::sleep_for(400ms);
    if (node.rank() == 0) held.lock();
  };
  run_nodes(3, body, {.stall_timeout = 100ms});
}

TEST(NoDeadlock, WhileAnAwaitOnAFinishedRankMayBeWatchingAClock) {
  const auto body = [](Node& node) {
    const Deadline end = Deadline::clock::now() + 400ms;
    if (node.rank() == 0) node.await([&] { return Deadline::clock::now() >= end; }, {1});
  };
  run_nodes(2, body, {.stall_timeout = 100ms});
}

}  // namespace
}  // namespace farside::testing
