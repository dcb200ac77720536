#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "model/instruction.hpp"

namespace farside::litmus {

/// Moves a thread from core to core. Left alone, two threads that yield to each other can stay on
/// one core, and then never race.
class Placement {
 public:
  /// For the calling thread, among the cores that it may use now.
  Placement(std::uint64_t seed, model::ThreadId thread, std::size_t threads);

  /// Threads that have moved equally often are spread evenly.
  void move();

 private:
  std::mt19937_64 random_;  ///< The same in every thread.
  model::ThreadId thread_;
  std::vector<int> seats_;  ///< The cores, repeated until each thread has one.
};

}  // namespace farside::litmus
