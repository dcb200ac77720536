#pragma once

// Controls when and where a test's threads run, so that they race.

#include <chrono>
#include <cstdint>
#include <random>
#include <set>
#include <vector>

#include "farside/region.hpp"
#include "litmus/run/interpreter.hpp"
#include "model/instruction.hpp"
#include "model/script.hpp"

namespace farside::litmus {

/// A barrier for a script's threads. Each passes the same steps, numbered upwards from 1, and
/// writes its step to the nodes of all the others. Every node builds it.
class StepBarrier {
 public:
  StepBarrier(Node& node, const model::Script& script);

  /// Returns when all have reached `step`, and all that they posted before has taken effect.
  void wait_and_flush(model::ThreadId thread, Word step) const;

  /// Returns when all have reached `step`, at as nearly the same moment as can be; or at the
  /// deadline, because some thread has no core. It orders nothing.
  void align(model::ThreadId thread, Word step, Deadline deadline) const;

 private:
  void announce(model::ThreadId thread, Word step) const;
  [[nodiscard]] bool all_reached(Word step) const;

  Node& node_;
  std::set<Rank> ranks_;
  Region<Word> steps_;  ///< By thread.
};

/// Moves a thread from core to core. Left alone, two threads that yield to each other can stay on
/// one core, and then never race.
class CorePinning {
 public:
  /// For the calling thread, among the cores that it may use now.
  CorePinning(std::uint64_t seed, model::ThreadId thread, std::size_t threads);

  /// Pins the thread to a new core. Threads that have moved equally often are spread evenly.
  void move();

 private:
  std::mt19937_64 random_;  ///< The same in every thread.
  model::ThreadId thread_;
  std::vector<int> cores_;  ///< The cores, repeated until each thread has one.
};

/// One thread's seeded delays and stray traffic, which make rare interleavings less rare.
class Stress {
 public:
  /// `noise` has a few cache lines on every node, which all threads fight over.
  Stress(Node& node, const Region<Word>& noise, std::uint64_t seed, model::ThreadId thread);

  /// The median of a few reads from the next node.
  [[nodiscard]] std::chrono::nanoseconds round_trip() const { return round_trip_; }

  /// Before the threads align: caches some locations, so that loads of them are quick and stores
  /// slow, and draws this iteration's delays.
  void prepare(const Addresses& addresses);

  /// After they align: a delay, and something for the store buffer or a queue pair to be busy with.
  void start();

  /// Between two statements.
  void pause();

 private:
  std::uint64_t below(std::uint64_t bound) { return (random_() >> 32) * bound >> 32; }
  void delay();
  std::size_t any_word();

  Node& node_;
  const Region<Word>& noise_;
  std::mt19937_64 random_;
  std::chrono::nanoseconds round_trip_;
  std::uint64_t longest_delay_ = 0;
  bool pauses_ = false;
};

}  // namespace farside::litmus
