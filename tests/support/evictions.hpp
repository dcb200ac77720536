#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <random>

#include "farside/core.hpp"

namespace farside::testing {

/// Has rank 0 evict the ranks from `first_victim` on, one by one and in the middle of their work.
/// To rank 0's memory that is a death at an arbitrary instruction. Shared by the job's nodes, which
/// are threads of this process.
class Evictions {
 public:
  Evictions(Rank first_victim, std::uint64_t seed) : first_victim_(first_victim), random_(seed) {}

  [[nodiscard]] bool is_victim(const Node& node) const { return node.rank() >= first_victim_; }

  /// For a victim: repeats `step` until it throws for the eviction.
  void work(const Node& node, const std::function<void()>& step) {
    ++started_;
    for (int steps = 0; steps < 100'000'000; ++steps) {
      step();
      ++steps_;
    }
    ADD_FAILURE() << "rank " << node.rank() << " was not evicted";
  }

  /// For rank 0. Each eviction follows a seeded number of steps, and is followed by `then`.
  void evict_all(Node& node, const std::function<void()>& then) {
    for (Rank victim = first_victim_; victim < node.size(); ++victim) {
      const std::uint64_t enough = steps_ + 1 + random_() % 6;
      ASSERT_TRUE(node.await_until(
          Deadline::clock::now() + std::chrono::seconds(30),
          [&] { return started_ == node.size() - first_victim_ && steps_ >= enough; }, {0}));
      node.evict(victim);
      then();
    }
  }

 private:
  Rank first_victim_;
  std::mt19937_64 random_;
  std::atomic<Rank> started_ = 0;
  std::atomic<std::uint64_t> steps_ = 0;
};

}  // namespace farside::testing
