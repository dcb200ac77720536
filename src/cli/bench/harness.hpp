#pragma once

// The timing that `farside bench` shares with the programs in bench/. It needs no part of Farside.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace farside::cli::bench {

using Word = std::uint64_t;

/// How long a row is sampled, after its warm-up.
using Budget = std::chrono::milliseconds;
inline constexpr Budget kDefaultBudget{100};
inline constexpr Budget kMaxBudget{60'000};

/// Nanoseconds for each operation, over the samples of one row.
struct Result {
  double median = 0;
  double p10 = 0;
  double p90 = 0;
  std::size_t samples = 0;
  Word operations = 0;  ///< In each sample.
  /// For a contended lock: the share of acquisitions that took it over from another node.
  std::optional<double> handovers = {};
};

/// One line of JSON.
std::string to_json(const Result& result);

/// Keeps the nodes that sample together in step. The default suits a node on its own.
struct Lockstep {
  std::function<void()> synchronize = [] {};
  /// Gives every node the value of node 0, whose clock decides.
  std::function<Word(Word)> agree = [](Word value) { return value; };
};

/// Times `perform(n)`, which does n operations. The warm-up doubles n until a sample is long enough
/// for the clock not to matter; then samples are taken until the budget is spent.
Result measure(const std::function<void(Word)>& perform, Budget budget,
               const Lockstep& lockstep = {});

/// Pins this process to one of the first two CPUs that it may use: even ranks to the first. That
/// includes a fabric's own threads, which would otherwise drift to the other node's CPU.
/// So each node must be a process of its own.
void pin(int rank);

/// Sleeps until `done()`. It avoids the library under test, so idle nodes cost the same for all.
void sleep_until_done(const std::function<bool()>& done);

/// Throws std::runtime_error unless the work had the effect that it should.
void validate(bool holds, std::string_view what);

}  // namespace farside::cli::bench
