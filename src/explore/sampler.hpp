#pragma once

// Random executions, for a program that has too many to visit them all.

#include <cstdint>
#include <random>
#include <vector>

#include "explore/placements.hpp"
#include "explore/program.hpp"
#include "explore/search.hpp"

namespace farside::explore {

/// Random numbers that are the same on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

/// Places a graph's events in random ways that keep it consistent, each after its causes.
class RandomPlacer {
 public:
  /// Borrows both.
  RandomPlacer(Graph& graph, Random& random) : graph_(graph), random_(random) {}

  /// Starts a new execution, in which about one placement in `odds` is not the latest.
  void restart(std::size_t odds);

  /// Notes the events of an operation that has just been added to the graph.
  void add(const Operation& operation);

  /// Places an event, unless it is placed, and before it all that it depends on.
  void place(EventId id, bool latest = false);

  /// Places some event. False if none is left.
  bool place_any();

  void rewind(Graph::Checkpoint checkpoint);

 private:
  /// Events that are placed together: the parts of an access, or an atomic's reads and writes.
  struct Unit {
    EventId first;
    EventId end;
  };

  [[nodiscard]] Unit unit_of(EventId id) const;
  bool push_causes(Unit unit);
  bool try_place(Unit unit, bool latest);

  Graph& graph_;
  Random& random_;
  Placements placements_;
  std::size_t odds_ = 1;
  std::vector<EventId> open_;  ///< Every unplaced event, and some that have been placed since.
  std::vector<EventId> stack_;
  std::vector<EventId> options_;
};

/// Makes each execution by a random walk forwards from the program's start. Any execution that the
/// model allows may come up, and some more than once. The walks favour stale reads, and leave the
/// NIC's events unplaced for long, so that a put reads its source after later stores.
class Sampler {
 public:
  /// The same seed gives the same walks.
  Sampler(Program& program, std::uint64_t seed) : driver_(program), random_(seed) {}

  /// Makes one more walk.
  Ending next();

  /// The graph of the last walk, with every event placed.
  [[nodiscard]] const Graph& graph() const { return graph_; }

 private:
  /// The result of trying to run a thread.
  enum class Turn : std::uint8_t { kMoved, kStuck, kFailed };

  void restart();
  Turn run_some_thread(bool is_last_try);
  Turn run(ThreadId thread, bool is_last_try);
  void add_instruction(ThreadId thread, const Instruction& instruction);
  bool undo_attempt(OperationId first);
  void wake_sleepers();
  [[nodiscard]] bool has_visible_write(OperationId since) const;
  [[nodiscard]] std::uint64_t locations_read(OperationId since) const;
  [[nodiscard]] Ending ending() const;

  ProgramDriver driver_;
  Random random_;
  Graph graph_;
  RandomPlacer placer_{graph_, random_};

  // Drawn for each walk: about one step in this many places a pending event, or switches threads.
  std::size_t nic_odds_ = 1;
  std::size_t switch_odds_ = 1;

  ThreadId running_ = 0;
  std::vector<Graph::Checkpoint> checkpoints_;  ///< By operation: the graph before it.
  /// By thread: the `location_bit` of each location whose writes wake it; 0 if it is awake.
  std::vector<std::uint64_t> sleepers_;
  std::size_t placements_seen_ = 0;  ///< The placements already checked for waking a thread.
  int reruns_ = 0;
};

}  // namespace farside::explore
