#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "explore/choices.hpp"

namespace farside::explore {

/// Random numbers that are the same on every platform.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }

 private:
  std::mt19937_64 engine_;
};

/// Places a graph's events in random ways that keep it consistent, each after its causes.
class RandomPlacer {
 public:
  /// Borrows both.
  RandomPlacer(Graph& graph, Dice& dice) : graph_(graph), dice_(dice) {}

  /// For a new execution, in which about one placement in `odds` is not the latest.
  void restart(std::size_t odds);

  /// Takes note of an operation that has just been declared.
  void add(const model::Operation& operation);

  /// Places an event, unless it is placed, and before it all that it depends on.
  void place(EventId id, bool latest = false);

  /// Places some event. False if none is left.
  bool place_any();

  void rewind(Graph::Mark mark);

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
  Dice& dice_;
  Choices choices_;
  std::size_t odds_ = 1;
  std::vector<EventId> open_;  ///< Every unplaced event, and some that have been placed since.
  std::vector<EventId> stack_;
  std::vector<EventId> options_;
};

}  // namespace farside::explore
