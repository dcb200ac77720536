// farside run -n NODES waiting [THREADS]
//
// Turns a second of each lock among that many threads a node, after one slow holder has put them
// all to sleep; and how often a blocked await wakes. The peer, for one node, is a queue of threads,
// each of which sleeps on a condition variable of its own.

#include <sys/resource.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <farside/farside.hpp>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

class SleepingQueue {
 public:
  SleepingQueue(farside::Node& /*node*/, std::string_view /*name*/) {}

  void lock() {
    thread_local std::condition_variable my_turn;
    std::unique_lock guard(mutex_);
    queue_.push_back(&my_turn);
    my_turn.wait(guard, [&] { return queue_.front() == &my_turn; });
  }

  void unlock() {
    const std::scoped_lock guard(mutex_);
    queue_.pop_front();
    if (!queue_.empty()) queue_.front()->notify_one();
  }

 private:
  std::mutex mutex_;
  std::deque<std::condition_variable*> queue_;
};

/// Counts only this node's threads.
template <class Lock>
double turns_a_second(farside::Node& node, int count) {
  Lock lock(node, "lock");
  farside::Barrier barrier(node, "barrier");
  std::atomic<long> turns = 0;
  if (node.rank() == 0) lock.lock();
  barrier.arrive_and_wait();
  const Clock::time_point start = Clock::now() + 200ms;
  {
    std::vector<farside::Thread> threads;
    while (std::ssize(threads) < count) {
      threads.push_back(node.spawn([&] {
        for (; Clock::now() < start + 1s; ++turns) const std::scoped_lock held(lock);
      }));
    }
    std::this_thread::sleep_until(start);
    if (node.rank() == 0) lock.unlock();
  }
  barrier.arrive_and_wait();
  return static_cast<double>(turns);
}

template <class Lock>
void compare(farside::Node& node, const char* name, int threads, double peer) {
  const double rate = turns_a_second<Lock>(node, threads) * node.size();
  if (node.rank() != 0) return;
  std::printf("%-16s %9.0f turns a second", name, rate);
  if (node.size() == 1) std::printf(", %.2fx the peer's", rate / peer);
  std::puts("");
}

long sleeps() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;  // NOLINT(cppcoreguidelines-pro-type-union-access)
}

void idle(farside::Node& node) {
  const farside::Buffer<farside::Word> flag(node);
  const Clock::time_point counted_from = Clock::now() + 1s;
  long before = 0;
  std::ignore = node.await_until(counted_from + 1s, [&] {
    if (Clock::now() < counted_from) before = sleeps();
    return flag.local().load() == 1;
  });
  if (node.rank() == 0)
    std::printf("a blocked await wakes %ld times in its second second\n", sleeps() - before);
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 32;
  const auto body = [&](farside::Node& node) {
    const double peer = turns_a_second<SleepingQueue>(node, threads);
    compare<farside::StrongLock>(node, "StrongLock", threads, peer);
    compare<farside::NodeLock>(node, "NodeLock", threads, peer);
    compare<farside::AsymmetricLock>(node, "AsymmetricLock", threads, peer);
    idle(node);
  };
  return farside::run(body, {.max_threads = threads + 1});
}
