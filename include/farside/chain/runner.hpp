#pragma once

// Running a chain in the calling thread.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>

#include "farside/chain/call.hpp"
#include "farside/chain/grant.hpp"

namespace farside::chain {

class Program;

struct RunnerOptions {
  /// The steps that one call may take: see kDefaultStepBudget.
  std::uint64_t step_budget = kDefaultStepBudget;
  /// If set, the NIC prefetches, delays and interleaves requests as far as their orderings allow. A
  /// seed gives one schedule, so this tests a chain and proves nothing.
  std::optional<std::uint64_t> adversarial_seed = {};
};

/// One instance of a program on the software NIC, run by the calling thread. It needs no job. Any
/// thread may call it, under an internal mutex.
class Runner {
 public:
  /// Throws UsageError unless `grants` match the program's memories. `program` need not outlive it.
  explicit Runner(const Program& program, const Grants& grants = {},
                  const RunnerOptions& options = {});
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  ~Runner();

  /// Delivers the arguments and runs the chain until it waits for the next call. Throws CallError.
  Reply call(std::span<const std::byte> arguments);
  Reply call(std::initializer_list<Word> arguments = {}) {
    return call(std::as_bytes(std::span(arguments)));
  }

  [[nodiscard]] Counts counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace farside::chain
