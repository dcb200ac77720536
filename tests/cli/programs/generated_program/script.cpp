#include "script.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace generated {
namespace {

constexpr int kSpread = 4;

class Generator {
 public:
  Generator(std::uint64_t seed, Pattern pattern) : random_(seed), pattern_(pattern) {}

  Script generate() {
    home_ = random_.below(2);
    script_.second_thread[home_] = between(Start::kSpawn, Start::kAttach);
    script_.second_thread[1 - home_] = between(Start::kNever, Start::kAttach);
    if (pattern_ == Pattern::kMutex)
      script_.second_thread[0] = between(Start::kSpawn, Start::kAttach);

    // A program keeps to a few kinds and mostly to one spot, so that its statements meet.
    focus_ = random_.below(kSharedBytes - kSpread + 1);
    const Kind ordinary = between(Kind::kGlobal, Kind::kAtomicStoreAndLoad);
    std::array kinds = {between(Kind::kStore, Kind::kCpuFetchAdd),
                        between(Kind::kStore, Kind::kCpuFetchAdd),
                        between(Kind::kLoad, Kind::kGetIntoOwnMemory),
                        between(Kind::kStore, Kind::kGetIntoOwnMemory),
                        ordinary,
                        ordinary,
                        between(Kind::kGlobal, Kind::kGlobalFence),
                        Kind::kSignal};

    const int steps = 3 + std::max(random_.below(6), random_.below(6));
    const int before_pattern = random_.below(steps);
    bool has_pattern = false;
    for (int step = 0, left = kinds.size(); step < steps; --left) {
      const Kind kind = std::exchange(kinds[random_.below(left)], kinds[left - 1]);
      step +=
          kind == Kind::kSignal && step + 2 <= steps ? add_signal() : add_step(kind, steps - step);
      if (step > before_pattern && !has_pattern) {
        add_pattern();
        has_pattern = true;
      }
    }
    return script_;
  }

 private:
  template <class Enum>
  Enum between(Enum first, Enum last) {
    const int count = static_cast<int>(last) - static_cast<int>(first) + 1;
    return static_cast<Enum>(static_cast<int>(first) + random_.below(count));
  }

  int thread_on(int rank) {
    return 2 * rank + (script_.second_thread[rank] == Start::kNever ? 0 : random_.below(2));
  }

  Statement& add(int thread, Kind kind) {
    Statement& statement = script_.room.at(script_.size++);
    statement = {.thread = thread, .kind = kind, .value = static_cast<int>(script_.size)};
    return statement;
  }

  // These two return how many steps they have added.

  int add_step(Kind kind, int most) {
    const bool is_by_cpu = kind == Kind::kStore || kind == Kind::kCpuFetchAdd ||
                           kind == Kind::kLoad ||
                           (kind >= Kind::kGlobal && kind <= Kind::kAtomicStoreAndLoad);
    const int rank = random_.below(6) == 0 ? 1 - home_ : home_;
    const auto any_thread = [&] { return thread_on(is_by_cpu ? rank : random_.below(2)); };
    int thread = any_thread();
    if (script_.size != 0 && thread == script_.statements().back().thread) thread = any_thread();
    Statement& statement = add(thread, kind);
    statement.rank = rank;
    statement.type = between(Type::kByte, Type::kTriple);
    statement.place = focus_ + random_.below(kSpread);
    statement.repeats = most > 1 && random_.below(6) == 0 ? 2 : 1;
    return statement.repeats;
  }

  int add_signal() {
    const int sender = thread_on(random_.below(2));
    int receiver = thread_on(random_.below(2));
    if (receiver == sender) receiver = thread_on(1 - sender / 2);
    const Kind poll = between(Kind::kPollByLoad,
                              sender / 2 == receiver / 2 ? Kind::kPollAtomic : Kind::kPollByRead);

    Statement& signal =
        add(sender, poll == Kind::kPollAtomic ? Kind::kAtomicSignal : Kind::kSignal);
    signal.rank = poll == Kind::kPollByRead ? home_ : receiver / 2;
    Statement& wait = add(receiver, poll);
    wait.rank = signal.rank;
    wait.value = signal.value;
    return 2;
  }

  /// Its parts are adjacent, so no other statement can order them and hide the bug.
  void add_pattern() {
    switch (pattern_) {
      case Pattern::kNone:
        break;
      case Pattern::kMutex:
        add(0, Kind::kIncrement);
        add(1, Kind::kIncrement);
        break;
      case Pattern::kFlag:
        add(thread_on(0), Kind::kSendData);
        add(thread_on(1), Kind::kReceiveData);
        break;
      case Pattern::kGlobal:
        add(thread_on(0), Kind::kChooseSetting);
        add(thread_on(1), Kind::kUseSetting);
        break;
      case Pattern::kView:
        add(thread_on(0), Kind::kFetchThroughView);
        break;
    }
  }

  Random random_;
  Pattern pattern_;
  int home_ = 0;
  int focus_ = 0;
  Script script_;
};

// In the order of the enumerators.
constexpr std::array kStarts = {"absent", "spawned", "attached"};
constexpr std::array kTypes = {"byte", "short", "colour", "address", "word", "triple"};
constexpr std::array kKinds = {"store",
                               "put",
                               "put from a view",
                               "put from own memory",
                               "fetch_add",
                               "compare_swap",
                               "CPU fetch_add",
                               "load",
                               "read",
                               "get into a view",
                               "get into own memory",
                               "global",
                               "static",
                               "thread_local",
                               "under the mutex",
                               "std::atomic add",
                               "std::atomic store and load",
                               "memory_fence",
                               "remote_fence",
                               "global_fence",
                               "signal",
                               "std::atomic signal",
                               "poll by load",
                               "poll by read",
                               "poll a std::atomic",
                               "increment",
                               "send data",
                               "receive data",
                               "choose the setting",
                               "use the setting",
                               "fetch through a view"};
static_assert(kKinds.size() == static_cast<std::size_t>(Kind::kFetchThroughView) + 1);

}  // namespace

Script generate(std::uint64_t seed, Pattern pattern) { return Generator(seed, pattern).generate(); }

void print(const Script& script) {
  for (int rank = 0; rank < 2; ++rank) {
    std::printf("thread %d is %s\n", 2 * rank + 1,
                kStarts[static_cast<std::size_t>(script.second_thread[rank])]);
  }
  for (const Statement& it : script.statements()) {
    std::printf("thread %d: %d x %s (rank %d, %s, place %d, value %d)\n", it.thread, it.repeats,
                kKinds[static_cast<std::size_t>(it.kind)], it.rank,
                kTypes[static_cast<std::size_t>(it.type)], it.place, it.value);
  }
}

}  // namespace generated
