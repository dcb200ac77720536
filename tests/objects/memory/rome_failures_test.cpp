// What dead readers pinned comes free, and what living ones pin does not.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <random>

#include "farside/objects/barrier.hpp"
#include "farside/objects/rome.hpp"
#include "objects/memory/rome/drain_tracker.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

/// The writer's real DrainTracker, and simulated readers: one step is one of their writes landing.
class SimulatedReaders {
 public:
  static constexpr rome::ReaderTable kTable = {.slots = 6, .nodes = 4, .threads = 2};

  explicit SimulatedReaders(Node& node)
      : words_(node, kTable.words()),
        drain_tracker_(
            node, kTable, words_.local_span(), [this] { return dead_; }, Where::current()) {
    words_.local(rome::ReaderTable::kRowsTaken).store(threads_.size());
    for (std::size_t thread = 0; thread < threads_.size(); ++thread) announce(thread, 0);
  }

  /// The thread announces, arrives or departs, whichever is next.
  void step(std::size_t thread, bool holds = false) {
    Reader& reader = threads_[thread];
    if (is_dead(thread)) return;
    if (reader.slot) {
      if (holds) held_[node_of(thread)].push_back(*reader.slot);
      report(thread, *std::exchange(reader.slot, std::nullopt), 1, holds ? 1 : 0);
      ++reader.departures;
    } else if (std::exchange(reader.is_announced, !reader.is_announced)) {
      reader.slot = current_;
      ++arrivals_;
    } else {
      announce(thread, reader.departures + 1);
    }
  }

  /// Releases the oldest hold of the thread's node, if there is one.
  void release(std::size_t thread) {
    std::vector<std::size_t>& held = held_[node_of(thread)];
    if (held.empty() || is_dead(thread)) return;
    report(thread, held.front(), 0, ~0U);
    held.erase(held.begin());
  }

  void finish(std::size_t thread) {
    while (!is_dead(thread) && (threads_[thread].slot || threads_[thread].is_announced))
      step(thread);
    while (!is_dead(thread) && !held_[node_of(thread)].empty()) release(thread);
  }

  void kill(std::size_t thread) {
    if (!is_dead(thread)) dead_.push_back(static_cast<Rank>(node_of(thread)));
    std::ranges::sort(dead_);
  }

  /// Also expects that no living reader is in one of them.
  std::vector<std::size_t> spare_slots() {
    std::vector<std::size_t> spare;
    for (std::size_t slot = 0; slot < kTable.slots; ++slot) {
      if (slot == current_ || !drain_tracker_.has_drained(slot)) continue;
      spare.push_back(slot);
      for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
        const bool is_there =
            threads_[thread].slot == slot || std::ranges::count(held_[node_of(thread)], slot) > 0;
        EXPECT_TRUE(!is_there || is_dead(thread)) << "thread " << thread << " in slot " << slot;
      }
    }
    return spare;
  }

  void compact() {
    const std::vector<std::size_t> spare = spare_slots();
    if (spare.empty()) return;
    words_.local(rome::ReaderTable::kIngress).store(spare.front());
    drain_tracker_.retire(std::exchange(current_, spare.front()), version_++,
                          arrivals_ % (Word{1} << rome::kCountBits));
  }

 private:
  struct Reader {
    bool is_announced = false;
    std::optional<std::size_t> slot;
    std::uint32_t departures = 0;
  };

  static std::size_t node_of(std::size_t thread) { return thread / kTable.threads; }
  [[nodiscard]] bool is_dead(std::size_t thread) const {
    return std::ranges::count(dead_, static_cast<Rank>(node_of(thread))) > 0;
  }

  void announce(std::size_t thread, std::uint32_t arrival) {
    const rome::AnnouncedArrival announcement = {arrival, static_cast<Rank>(node_of(thread)) + 1};
    words_.local(kTable.announcement(thread)).store(std::bit_cast<Word>(announcement));
  }

  void report(std::size_t thread, std::size_t slot, std::uint32_t departures, std::uint32_t holds) {
    const Local<Word> word = words_.local(kTable.counts(thread, slot));
    const auto before = std::bit_cast<rome::SlotCounts>(word.load());
    word.store(std::bit_cast<Word>(
        rome::SlotCounts{before.departures + departures, before.holds + holds}));
  }

  Buffer<Word> words_;
  Ranks dead_;
  rome::DrainTracker drain_tracker_;
  std::array<Reader, kTable.nodes * kTable.threads> threads_;
  std::array<std::vector<std::size_t>, kTable.nodes> held_;
  std::size_t current_ = 0;
  Word version_ = 0;
  Word arrivals_ = 0;
};

void simulate(Node& node, unsigned seed) {
  constexpr std::size_t kThreads = 8;
  std::mt19937 random(seed);
  SimulatedReaders readers(node);
  for (int turn = 0; turn < 200; ++turn) {
    const std::size_t thread = std::min(random() % kThreads, random() % kThreads);  // some are slow
    const auto dice = random() % 100;
    if (dice < 55) {
      readers.step(thread, dice < 4);
    } else if (dice < 70) {
      readers.release(thread);
    } else if (dice < 99) {
      readers.compact();
    } else {
      readers.kill(random() % kThreads);
    }
  }
  for (std::size_t thread = 0; thread < kThreads; ++thread) readers.finish(thread);
  EXPECT_EQ(readers.spare_slots().size(), SimulatedReaders::kTable.slots - 1);
}

TEST(RomeFailures, ADeathAtAnyStepFreesWhatTheDeadPinnedAndNothingElse) {
  run_nodes(1, [](Node& node) {
    for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
      SCOPED_TRACE(seed);
      simulate(node, seed);
    }
  });
}

TEST(RomeFailures, AReaderThatStallsInItsCallDoesNotKeepThePinsOfTheDead) {
  run_nodes(1, [](Node& node) {
    for (const std::size_t stalled : {0U, 2U, 4U}) {
      SimulatedReaders readers(node);
      for (const std::size_t thread : {0U, 2U, 4U}) {
        readers.step(thread);
        readers.step(thread);
        readers.compact();
        if (thread != stalled) readers.kill(thread);
        readers.compact();
      }
      EXPECT_EQ(readers.spare_slots().size(), SimulatedReaders::kTable.slots - 2) << stalled;
    }
  });
}

/// Waits until the job has expelled this node.
void be_evicted(Node& node) {
  node.await([] { return false; }, {node.rank()});
}

void evict_a_pinning_node(Node& node) {
  Rome<Word> rome(node, "rome", {.versions = 4});
  Barrier next(node, "next");
  const Region<Word> stage(node, "stage");
  std::vector<RomePin> pins;
  for (Word version = 0; version < 3; ++version) {
    if (node.rank() == (version == 1 ? node.size() - 1 : 1)) pins.push_back(rome.raw().pin());
    next.arrive_and_wait();
    if (node.rank() == 0) rome.compact(std::array{version + 1});
    next.arrive_and_wait();
  }
  if (node.rank() != 0) node.fetch_add(stage.on(0), 1);
  if (node.rank() == 1) be_evicted(node);
  if (node.rank() == 2) {
    node.await([&] { return stage.local().load() == 1; }, {0});
    EXPECT_EQ(node.read(pins[0].remote_base().as<Word>()[0]), 1U);
    node.acknowledge_failures();
    return;
  }
  node.await([&] { return std::cmp_equal(stage.local().load(), node.size() - 1); });
  EXPECT_FALSE(rome.raw().can_compact());
  node.evict(1);
  node.await([&] { return rome.raw().can_compact(); });
  for (int round = 0; round < 10; ++round) rome.compact(std::array{Word{7}});
  EXPECT_FALSE(rome.raw().is_in_use(0) || rome.raw().is_in_use(2));
  EXPECT_EQ(rome.raw().is_in_use(1), node.size() == 3);
  if (node.size() == 3) node.put(stage.on(2), 1);
}

TEST(RomeFailures, AnEvictedNodesPinsEndAndTheOthersLast) {
  for (const Rank size : {2, 3}) EXPECT_EQ(errors_of(size, evict_a_pinning_node)[0], "");
}

}  // namespace
}  // namespace farside::testing
