// RangeStore under many threads. The nodes share a process, so plain atomics can time their calls.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <map>
#include <thread>

#include "entries.hpp"
#include "farside/objects/rome.hpp"

namespace farside::testing::ranges {
namespace {

/// The scattered keys of one writer, which puts a new one and erases its oldest in turn. No two of
/// its states are alike, so a scan that mixes two of them matches none.
class SlidingWindow {
 public:
  explicit SlidingWindow(char prefix) : prefix_(1, prefix) {}

  void write(RangeStore& store, std::size_t writes) {
    for (; done_ < writes; ++done_) {
      const std::size_t number = done_ / 2;
      if (done_ % 2 == 0) {
        store.put(key_of(number), padded(number));
      } else if (number >= kWidth) {
        EXPECT_TRUE(store.erase(key_of(number - kWidth)));
      }
    }
  }

  /// True if a scan gives a state that the window had during the call.
  bool is_seen_whole(RangeStore& store, std::size_t limit) const {
    const std::size_t first = done_;
    const Entries seen = store.scan(prefix_, prefix_ + "z", limit);
    const std::size_t last = done_ + 1;
    for (std::size_t writes = first; writes <= last; ++writes) {
      if (seen == after(writes, limit)) return true;
    }
    ADD_FAILURE() << "no state after " << first << " to " << last << " writes begins with "
                  << ::testing::PrintToString(seen);
    return false;
  }

 private:
  static constexpr std::size_t kWidth = 24;

  [[nodiscard]] std::string key_of(std::size_t number) const {
    return prefix_ + padded(number * 37 % 101);
  }

  [[nodiscard]] Entries after(std::size_t writes, std::size_t limit) const {
    std::map<std::string, std::string> state;
    for (std::size_t number = std::max(writes / 2, kWidth) - kWidth; 2 * number < writes;
         ++number) {
      state[key_of(number)] = padded(number);
    }
    Entries entries(state.begin(), state.end());
    entries.resize(std::min(limit, entries.size()));
    return entries;
  }

  std::string prefix_;
  std::atomic<std::size_t> done_ = 0;
};

TEST(RangeStore, EveryScanIsASnapshotWhileThreadsOfAllNodesWriteAndCompact) {
  constexpr std::size_t kReaders = 2;  // on each node
  const auto writes = static_cast<std::size_t>(scaled(2000));
  std::array<SlidingWindow, 3> windows = {SlidingWindow('a'), SlidingWindow('b'),
                                          SlidingWindow('c')};
  std::atomic<std::size_t> writing = windows.size();
  run_nodes(3, [&](Node& node) {
    RangeOptions options = cramped();
    options.index_spacing = 2;
    RangeStore store(node, "store", options);
    Barrier start(node, "start");
    const auto read = [&] {
      for (std::size_t scan = 0; scan < 10 || writing > 0; ++scan) {
        if (!windows.at(scan % 3).is_seen_whole(store, scan % 2 == 0 ? 100 : 5)) return;
        if (scan % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    };
    start.arrive_and_wait();
    std::vector<Thread> readers;
    readers.reserve(kReaders);
    while (readers.size() < kReaders) readers.push_back(node.spawn(read));
    EXPECT_NO_THROW(windows.at(static_cast<std::size_t>(node.rank())).write(store, writes));
    --writing;
  });
}

TEST(RangeStore, OfManyErasesOfAKeyOneFindsIt) {
  const auto keys = static_cast<std::size_t>(scaled(1000));
  std::atomic<std::size_t> found = 0;
  run_nodes(2, [&](Node& node) {
    RangeStore store(node, "store", cramped());
    Barrier filled(node, "filled");
    if (node.rank() == 0) put_all(store, numbered(0, keys));
    filled.arrive_and_wait();
    const auto erase_all = [&] {
      for (std::size_t number = 0; number < keys; ++number) found += store.erase(padded(number));
    };
    const Thread other = node.spawn(erase_all);
    erase_all();
  });
  EXPECT_EQ(found, keys);
}

TEST(RangeStore, WritesArriveWhileTheHostComputesAndAfterItHasFinished) {
  std::atomic<bool> computing = true;
  std::atomic<bool> finished = false;
  run_nodes(2, [&](Node& node) {
    if (node.rank() == 0) {
      {
        const RangeStore store(node, "store", cramped());
        while (computing) std::this_thread::yield();  // and makes no call of the library
      }
      finished = true;
      return;
    }
    RangeStore store(node, "store", cramped());
    EXPECT_NO_THROW(put_all(store, numbered(0, 40)));
    computing = false;
    while (!finished) std::this_thread::yield();
    put_all(store, numbered(40, 80));
    EXPECT_TRUE(store.erase(padded(0)));
    EXPECT_EQ(store.scan_from(""), numbered(1, 80));
  });
}

/// A thread that scans without pause, and that a signal stops at any instruction. The writer gives
/// all keys a new value in ascending order, so in a snapshot the values fall by one at most.
class StallingReader {
 public:
  static constexpr std::size_t kKeys = 200;

  /// A brief stall also ends by itself, after a few milliseconds.
  explicit StallingReader(bool stalls_briefly) {
    is_brief = stalls_briefly;
    struct sigaction action = {};
    action.sa_handler = [](int) {
      ++stalls;
      for (int naps = 0; is_held && (!is_brief || naps < 50); ++naps)
        std::this_thread::sleep_for(kNap);
    };
    sigaction(SIGUSR2, &action, &before_);
  }
  StallingReader(const StallingReader&) = delete;
  StallingReader& operator=(const StallingReader&) = delete;
  ~StallingReader() { sigaction(SIGUSR2, &before_, nullptr); }

  /// On the reader's thread, until `stop`.
  void run(RangeStore& store) {
    thread_ = pthread_self();
    for (; !is_stopped_; ++scans_) {
      char first = 0;
      char last = 0;
      const auto see = [&](std::string_view, std::string_view value) {
        if (first == 0) first = last = value[0];
        EXPECT_TRUE(value[0] == last || (last == first && after(value[0]) == first));
        last = value[0];
      };
      EXPECT_EQ(store.for_each({}, std::ref(see)), kKeys);
    }
  }

  /// Lets the reader catch up first, so that it does not stall inside the allocator.
  void stall() {
    for (const std::size_t enough = scans_ + 3; scans_ < enough;) std::this_thread::sleep_for(kNap);
    is_held = true;
    const int before = stalls;
    pthread_kill(thread_, SIGUSR2);
    while (stalls == before) std::this_thread::sleep_for(kNap);
  }

  static void resume() { is_held = false; }
  void stop() { is_stopped_ = true; }

  /// The value that follows `value`.
  static char after(char value) { return static_cast<char>(value % 127 + 1); }

 private:
  static constexpr std::chrono::microseconds kNap{50};
  static inline std::atomic<bool> is_held = false;
  static inline std::atomic<bool> is_brief = false;
  static inline std::atomic<int> stalls = 0;

  struct sigaction before_ = {};
  std::atomic<pthread_t> thread_;
  std::atomic<std::size_t> scans_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

/// Rewrites the store ten times over during each stall. Returns the first refusal, if any.
std::string rewrite_during_stalls(RangeStore& store, StallingReader& reader, int stalls) {
  std::string refusal;
  std::string value(1, 1);
  const auto put = [&](const std::string& key) {
    try {
      store.put(key, value);
      return true;
    } catch (const RomeFullError& error) {
      refusal = error.what();
      EXPECT_EQ(StallingReader::after(store.get(key).value().at(0)), value[0]);
      StallingReader::resume();
      return false;
    }
  };
  for (int stall = 0; stall < stalls && refusal.empty(); ++stall) {
    reader.stall();
    for (std::size_t write = 0; write < 10 * StallingReader::kKeys; ++write) {
      if (write % StallingReader::kKeys == 0) value[0] = StallingReader::after(value[0]);
      while (!put(padded(write % StallingReader::kKeys))) std::this_thread::yield();
    }
    StallingReader::resume();
  }
  return refusal;
}

/// A stall outlasts a short `patience`, and not one of more than a second.
std::string refusal_with_room_for(std::size_t stalled_readers, Rank reading, int stalls,
                                  std::chrono::milliseconds patience) {
  std::string refusal;
  StallingReader reader(patience > std::chrono::seconds(1));
  run_nodes(2, [&](Node& node) {
    RangeStore store(node, "store",
                     {.bytes_per_partition = StallingReader::kKeys * 15,
                      .log_bytes = 128,
                      .versions = stalled_readers + 2,
                      .stalled_readers = stalled_readers,
                      .patience = patience});
    Barrier filled(node, "filled");
    for (std::size_t key = 0; node.rank() == 0 && key < StallingReader::kKeys; ++key) {
      store.put(padded(key), "\1");
    }
    filled.arrive_and_wait();
    std::optional<Thread> writer;
    if (node.rank() == 0) {
      writer = node.spawn([&] {
        refusal = rewrite_during_stalls(store, reader, stalls);
        reader.stop();
      });
    }
    if (node.rank() == reading) reader.run(store);
  });
  return refusal;
}

class RangeStoreStalls : public ::testing::TestWithParam<Rank> {
 protected:
  void SetUp() override {
    if (!is_on_shm()) GTEST_SKIP() << "the reader could stall with a lock of the fabric's";
  }
};

TEST_P(RangeStoreStalls, ThreeVersionsServeAnyNumberOfWrites) {
  EXPECT_EQ(refusal_with_room_for(1, GetParam(), 40, {}), "");
}

// This also shows that the stalls strike inside a version.
TEST_P(RangeStoreStalls, TwoVersionsRefuseWritesUntilTheReaderMovesAndLoseNothing) {
  EXPECT_THAT(refusal_with_room_for(0, GetParam(), 1000, std::chrono::milliseconds(5)),
              ::testing::HasSubstr("stalled_readers"));
}

TEST_P(RangeStoreStalls, TwoVersionsOutlastAReaderThatIsOnlySlow) {
  EXPECT_EQ(refusal_with_room_for(0, GetParam(), 40, std::chrono::minutes(1)), "");
}

INSTANTIATE_TEST_SUITE_P(ReadOnRank, RangeStoreStalls, ::testing::Values(0, 1));

}  // namespace
}  // namespace farside::testing::ranges
