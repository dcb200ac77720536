// farside run -n 2 idle
//
// What an idle node costs, and how soon it wakes. Both nodes must be on one host. Rank 0 waits in
// each way in turn, while rank 1 reads the kernel's counts for its threads, or wakes it. The peer
// is a thread that sleeps in poll on a bare eventfd.

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <farside/farside.hpp>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;
using farside::Word;
using Clock = std::chrono::steady_clock;
using Action = std::function<void()>;

struct Usage {
  std::string thread;
  double nanoseconds = 0;
  double runs = 0;
};

/// By thread id.
std::map<std::string, Usage> usage_of(Word process) {
  std::map<std::string, Usage> threads;
  for (const std::filesystem::path& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(process) + "/task")) {
    Usage& usage = threads[task.filename()];
    double queued = 0;
    std::ifstream(task / "comm") >> usage.thread;
    std::ifstream(task / "schedstat") >> usage.nanoseconds >> queued >> usage.runs;
  }
  return threads;
}

void print_idle_cost(const char* name, Word process) {
  constexpr double kSeconds = 3;
  std::this_thread::sleep_for(2s);
  std::map<std::string, Usage> before = usage_of(process);
  std::this_thread::sleep_for(kSeconds * 1s);
  std::printf("idle in %s, from its third to its fifth second:\n", name);
  for (const auto& [id, after] : usage_of(process)) {
    std::printf("  %-16s %7.1f wake-ups and %7.0f us of CPU a second\n", after.thread.c_str(),
                (after.runs - before[id].runs) / kSeconds,
                (after.nanoseconds - before[id].nanoseconds) / 1000 / kSeconds);
  }
}

Word now() { return static_cast<Word>(Clock::now().time_since_epoch() / 1ns); }

void sleep_on(int descriptor) {
  pollfd watched = {descriptor, POLLIN, 0};
  poll(&watched, 1, -1);
}

/// Wakes a sleeper `rounds` times, `gap` apart.
struct Trial {
  std::chrono::milliseconds gap;
  int rounds;

  void write(const std::function<void(Word)>& send) const {
    for (int round = 0; round < rounds; ++round) {
      std::this_thread::sleep_for(gap);
      send(now());
    }
    std::this_thread::sleep_for(gap);
    send(0);
  }

  /// The median in microseconds. `receive` waits for a time other than its argument.
  static double read(const std::function<Word(Word)>& receive) {
    std::vector<Word> delays;
    for (Word sent = 1; (sent = receive(sent)) != 0;) delays.push_back(now() - sent);
    std::ranges::sort(delays);
    return static_cast<double>(delays.at(delays.size() / 2)) / 1000;
  }
};

double bare_delay(Trial trial) {
  const int event = eventfd(0, 0);
  std::atomic<Word> sent = 1;
  const std::jthread writer(
      [&] { trial.write([&](Word time) { sent = time, eventfd_write(event, 1); }); });
  const double delay = Trial::read([&](Word last) {
    for (eventfd_t count = 0; sent == last; eventfd_read(event, &count)) sleep_on(event);
    return sent.load();
  });
  close(event);
  return delay;
}

void run(farside::Node& node) {
  farside::Barrier barrier(node, "barrier");
  const farside::Region<Word> process(node, "process", 1);
  const farside::Region<Word> word(node, "word", 1);
  process.local().store(static_cast<Word>(getpid()));
  farside::Notifier notifier(node);
  const auto in_await = [&](Word last) {
    node.await_write([&] { return word.local().load() != last; });
    return word.local().load();
  };
  const auto on_descriptor = [&](Word last) {
    while (notifier.arm([&] { return word.local().load() != last; }))
      sleep_on(notifier.descriptor());
    return word.local().load();
  };
  const auto send = [&](Word value) { node.put(word.on(0), value); };
  const auto step = [&](const Action& sleeper, const Action& waker) {
    word.local().store(1);
    barrier.arrive_and_wait();
    node.rank() == 0 ? sleeper() : waker();
    barrier.arrive_and_wait();
  };
  const auto watch = [&](const char* name) {
    return [&, name] { print_idle_cost(name, node.read(process.on(0))), send(0); };
  };

  step([&] { in_await(1); }, watch("await_write"));
  step([] {}, watch("a barrier"));
  step([&] { on_descriptor(1); }, watch("poll"));
  for (const Trial trial : {Trial{5ms, 200}, Trial{250ms, 11}}) {
    double bare = 0;
    double awaiting = 0;
    double polling = 0;
    step([&] { bare = bare_delay(trial); }, [] {});
    step([&] { awaiting = Trial::read(in_await); }, [&] { trial.write(send); });
    step([&] { polling = Trial::read(on_descriptor); }, [&] { trial.write(send); });
    if (node.rank() != 0) continue;
    std::printf(
        "woken after %3ld ms: eventfd %.0f us, await_write %.0f us (%.1fx), Notifier %.0f us "
        "(%.1fx)\n",
        trial.gap.count(), bare, awaiting, awaiting / bare, polling, polling / bare);
  }
}

}  // namespace

int main() {
  return farside::run([](farside::Node& node) {
    if (node.size() != 2) throw farside::UsageError("this needs two nodes; run it with -n 2");
    run(node);
  });
}
