#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "farside/region.hpp"
#include "litmus/run/interpreter.hpp"
#include "litmus/run/run.hpp"

namespace farside::litmus {

/// Words from one cache line to the next.
inline constexpr std::size_t kLineWords = 8;

/// The memory for one batch of iterations. Each location of each iteration has a cache line to
/// itself, so a thread that runs ahead of the others disturbs nothing. Every node builds it.
class BatchMemory {
 public:
  /// Borrows the script.
  BatchMemory(Node& node, const model::Script& script, std::uint64_t iterations);

  /// Iterations in a full batch.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  void find_addresses(std::size_t iteration, Addresses& addresses) const;

  /// Sends a thread's results to rank 0: for each iteration, whether it reached its end and then
  /// its registers. Ignores a thread that is not the script's.
  void report(model::ThreadId thread, std::span<const Word> results) const;

  // For one thread of rank 0, while no other is in a batch.

  /// Posts writes of the locations' initial values.
  void reset() const;
  void count_states(std::size_t iterations, Observations& observations) const;

 private:
  [[nodiscard]] std::size_t index_of(std::size_t iteration, model::Location location) const;

  Node& node_;
  const model::Script& script_;
  std::vector<std::size_t> lines_;  ///< By location: its place among those of its home.
  std::size_t lines_per_iteration_;
  std::size_t capacity_;
  std::size_t results_per_thread_;
  Region<Word> locations_;
  Region<Word> fresh_;
  Region<Word> results_;
};

}  // namespace farside::litmus
