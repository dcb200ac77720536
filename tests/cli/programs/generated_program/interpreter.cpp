#include "interpreter.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

namespace generated {
namespace {

using farside::Buffer;
using farside::Node;
using farside::Region;
using farside::Word;
using farside::Work;

struct Colour {
  std::uint8_t red, green, blue;
};
struct Address {
  std::uint16_t high, middle, low;
};
struct Triple {
  std::uint32_t first, second, third;
};

constexpr std::array kThreadNames = {"thread0", "thread1", "thread2", "thread3"};
constexpr Word kAnswer = 42;

// Each node has its own of these.
std::array<Word, 2> tallies;  // one for each thread
thread_local Word own_tally = 1;
std::mutex journal_mutex;
std::vector<Word> journal;
std::array<std::atomic<Word>, 2> atomics;
std::array<std::atomic<bool>, kMostStatements + 1> atomic_signals;
std::mutex count_mutex;
Word setting = 0;

Word first_value(Word value) {
  static const Word first = value;
  return first;
}

/// All the network memory, in one region since building one is slow.
struct Memory {
  std::array<Word, kSharedBytes / sizeof(Word)> shared;
  std::array<Word, kMostStatements + 1> signals;
  Hashes hashes;
  // The patterns'.
  Word count;
  Word data;
  Word flag;
};

/// One thread.
class Interpreter {
 public:
  Interpreter(Node& node, const Region<Memory>& memory, const Settings& settings, int thread)
      : node_(node),
        memory_(memory),
        settings_(settings),
        thread_(thread),
        pauses_(settings.schedule.value_or(0) * kThreads + thread) {}

  void run(const Script& script) {
    see(node_.thread_index());
    for (const Statement& statement : script.statements()) {
      if (statement.thread != thread_) continue;
      for (int round = 0; round < statement.repeats; ++round) {
        pause();
        perform(statement);
      }
    }
  }

  /// Adds a value to the hash.
  template <class T>
  void see(const T& value) {
    std::array<Word, 2> words = {};
    static_assert(sizeof value <= sizeof words);
    std::memcpy(words.data(), &value, sizeof value);
    for (const Word word : words) hash_ = Random(hash_ ^ word).next();
  }

  Word report() const {
    farside::observe(kThreadNames[thread_], hash_);
    if (settings_.schedule) std::printf("%s %" PRIu64 "\n", kThreadNames[thread_], hash_);
    return hash_;
  }

 private:
  void pause() {
    if (!settings_.schedule) return;
    const int choice = pauses_.below(4);
    if (choice == 1) std::this_thread::yield();
    if (choice > 1) std::this_thread::sleep_for(std::chrono::microseconds(pauses_.below(300)));
  }

  // `shared` is the first member, so the offsets into it are those into the region.

  template <class T>
  static std::size_t offset_of(const Statement& statement) {
    return std::min<std::size_t>(statement.place, kSharedBytes - sizeof(T)) / alignof(T) *
           alignof(T);
  }

  template <class T>
  farside::Local<T> local_at(std::size_t offset) const {
    return memory_.local_span().bytes().subspan(offset, sizeof(T)).template as<T>()[0];
  }

  template <class T>
  farside::Remote<T> remote_at(int rank, std::size_t offset) const {
    return memory_.span_on(rank).bytes().subspan(offset, sizeof(T)).template as<T>()[0];
  }

  void perform(const Statement& statement) {
    const Kind kind = statement.kind;
    if (kind >= Kind::kIncrement) return perform_pattern(kind);
    if (kind >= Kind::kMemoryFence) return order(statement);
    if (kind >= Kind::kGlobal) return use_ordinary_memory(statement);
    if (kind >= Kind::kFetchAdd && kind <= Kind::kCpuFetchAdd) return update(statement);
    switch (statement.type) {
      case Type::kByte:
        return transfer<std::uint8_t>(statement);
      case Type::kShort:
        return transfer<std::uint16_t>(statement);
      case Type::kColour:
        return transfer<Colour>(statement);
      case Type::kAddress:
        return transfer<Address>(statement);
      case Type::kWord:
        return transfer<Word>(statement);
      case Type::kTriple:
        return transfer<Triple>(statement);
    }
  }

  template <class T>
  void transfer(const Statement& statement) {
    const farside::Local<T> local = local_at<T>(offset_of<T>(statement));
    const farside::Remote<T> remote = remote_at<T>(statement.rank, offset_of<T>(statement));
    T value;
    std::memset(&value, statement.value, sizeof value);
    switch (statement.kind) {
      case Kind::kStore:
        return local.store(value);
      case Kind::kPut:
        return void(node_.put(remote, value));
      case Kind::kPutFromView: {
        const Buffer<T> source(node_);
        std::memcpy(source.local_span().view().data(), &value, sizeof value);
        node_.wait(node_.put(remote, source.local()));
        std::memset(source.local_span().view().data(), 0xff, sizeof value);
        return;
      }
      case Kind::kPutFromOwnMemory: {
        std::vector<T> own = {value};
        const Buffer<T> source(node_, std::span(own));
        return node_.wait(node_.put(remote, source.local()));
      }
      case Kind::kLoad:
        return see(local.load());
      case Kind::kRead:
        return see(node_.read(remote));
      case Kind::kGetIntoView: {
        const Buffer<T> result(node_);
        const Work work = node_.get(result.local(), remote);
        while (!node_.test(work)) pause();
        return see(result.local_span().view()[0]);
      }
      default: {
        const Buffer<T> result(node_, std::span(&value, 1));
        node_.wait(node_.get(result.local(), remote));
        return see(value);
      }
    }
  }

  void update(const Statement& statement) {
    const std::size_t offset = offset_of<Word>(statement);
    const farside::Remote<Word> remote = remote_at<Word>(statement.rank, offset);
    const Word value = statement.value;
    switch (statement.kind) {
      case Kind::kFetchAdd:
        return see(node_.fetch_add(remote, value));
      case Kind::kCompareSwap:
        return see(node_.compare_swap(remote, 0, value));
      default:
        return see(local_at<Word>(offset).fetch_add(value));
    }
  }

  void use_ordinary_memory(const Statement& statement) {
    const Word value = statement.value;
    const int mine = thread_ % 2;
    switch (statement.kind) {
      case Kind::kGlobal:
        return see(tallies[mine] += value);
      case Kind::kStatic:
        return see(first_value(value));
      case Kind::kThreadLocal:
        return see(own_tally += value);
      case Kind::kUnderMutex: {
        const std::scoped_lock lock(journal_mutex);
        for (const Word entry : journal) see(entry);
        return journal.push_back(value);
      }
      case Kind::kAtomicAdd:
        return see(atomics[0].fetch_add(value));
      default:  // two threads that do this can both miss the other's store
        atomics[mine].store(value, std::memory_order_release);
        return see(atomics[1 - mine].load(std::memory_order_acquire));
    }
  }

  void order(const Statement& statement) {
    const std::size_t signal = offsetof(Memory, signals) + statement.value * sizeof(Word);
    const farside::Local<Word> local = local_at<Word>(signal);
    const farside::Remote<Word> remote = remote_at<Word>(statement.rank, signal);
    switch (statement.kind) {
      case Kind::kMemoryFence:
        return node_.memory_fence();
      case Kind::kRemoteFence:
        return node_.remote_fence(statement.rank);
      case Kind::kGlobalFence:
        return node_.global_fence(statement.rank);
      case Kind::kSignal:
        return void(node_.put(remote, 1));
      case Kind::kAtomicSignal:
        return atomic_signals[statement.value].store(true, std::memory_order_release);
      case Kind::kPollByLoad:
        while (local.load() == 0) pause();
        return;
      case Kind::kPollByRead:
        while (node_.read(remote) == 0) pause();
        return;
      default:
        while (!atomic_signals[statement.value].load(std::memory_order_acquire)) pause();
    }
  }

  void perform_pattern(Kind kind) {
    const bool broken = settings_.broken;
    const farside::Local<Memory> here = memory_.local();
    const farside::Remote<Word> data = memory_.on(1).member(&Memory::data);
    const farside::Remote<Word> flag = memory_.on(1).member(&Memory::flag);
    switch (kind) {
      case Kind::kIncrement: {
        std::unique_lock lock(count_mutex, std::defer_lock);
        if (!broken) lock.lock();
        return here.member(&Memory::count).store(here.member(&Memory::count).load() + 1);
      }
      case Kind::kSendData:
        if (broken) node_.put(flag, 1);
        node_.put(data, kAnswer);
        if (!broken) node_.put(flag, 1);
        return;
      case Kind::kReceiveData:
        while (here.member(&Memory::flag).load() == 0) pause();
        return farside::expect(here.member(&Memory::data).load() == kAnswer, "the data is here");
      case Kind::kChooseSetting:
        setting = kAnswer;
        return void(node_.put(data, setting));
      case Kind::kUseSetting:
        while (here.member(&Memory::data).load() == 0) pause();
        if (!broken) setting = here.member(&Memory::data).load();
        return farside::expect(setting == kAnswer, "this node knows the setting");
      default: {
        const Buffer<Word> result(node_);
        node_.put(data, kAnswer);
        const Work work = node_.get(result.local(), data);
        if (!broken) node_.wait(work);
        const Word seen = result.local_span().view()[0];
        node_.wait(work);
        return farside::expect(seen == kAnswer, "the result is here");
      }
    }
  }

  Node& node_;
  const Region<Memory>& memory_;
  const Settings& settings_;
  int thread_;
  Random pauses_;
  Word hash_ = 0;
};

/// Runs `first` on this thread and `second` on another.
template <class First, class Second>
void run_both(Node& node, Start start, First first, Second second) {
  if (start == Start::kNever) return first();
  if (start == Start::kSpawn) {
    farside::Thread thread = node.spawn(second);
    first();
    return thread.join();
  }
  const std::jthread thread([&] {
    const farside::Attachment attachment(node);
    second();
  });
  first();
}

}  // namespace

void interpret(Node& node, const Script& script, const Settings& settings) {
  const Region<Memory> memory(node, "memory");
  farside::Barrier barrier(node, "barrier");
  const int thread = 2 * node.rank();

  Interpreter first(node, memory, settings, thread);
  std::array<Word, 2> hashes = {};
  run_both(
      node, script.second_thread[node.rank()], [&] { first.run(script); },
      [&] {
        Interpreter second(node, memory, settings, thread + 1);
        second.run(script);
        hashes[1] = second.report();
      });

  // The first thread also sees what all have left behind.
  barrier.arrive_and_wait();
  first.see(memory.local().member(&Memory::shared).load());
  first.see(tallies);
  hashes[0] = first.report();

  if (settings.pattern == Pattern::kMutex && node.rank() == 0) {
    farside::expect(memory.local().member(&Memory::count).load() == 2, "no increment is lost");
  }
  if (!settings.forbidden) return;
  const std::size_t mine = offsetof(Memory, hashes) / sizeof(Word) + thread;
  node.put(memory.span_on(0).as<Word>().subspan(mine, hashes.size()), hashes);
  barrier.arrive_and_wait();
  if (node.rank() == 0) {
    farside::expect(memory.local().member(&Memory::hashes).load() != *settings.forbidden,
                    "the forbidden outcome does not happen");
  }
}

}  // namespace generated
