#pragma once

#include <chrono>
#include <cstdint>
#include <random>

#include "farside/region.hpp"
#include "litmus/hardware/interpreter.hpp"

namespace farside::litmus {

/// One thread's seeded delays and stray traffic, which make rare interleavings less rare.
class Stress {
 public:
  /// `noise` has a few cache lines on every node, which all threads fight over.
  Stress(Node& node, const Region<Word>& noise, std::uint64_t seed, model::ThreadId thread);

  /// The median of a few reads from the next node.
  [[nodiscard]] std::chrono::nanoseconds round_trip() const { return round_trip_; }

  /// Before the threads align: caches some locations, so that loads of them are quick and stores
  /// slow, and draws this iteration's delays.
  void prepare(const Places& places);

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
