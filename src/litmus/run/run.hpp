#pragma once

// `--run`: executes a test many times on a real fabric, and compares what it sees with the model.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "litmus/test.hpp"

namespace farside::litmus {

struct RunOptions {
  std::string fabric = "shm";
  std::uint64_t iterations = 100'000;  ///< At least 1.
  std::uint64_t seed = 1;              ///< Of the delays and the stress.
};

/// What a fabric did, against what the model allows.
struct Histogram {
  struct Row {
    State values;
    std::uint64_t count = 0;  ///< 0 if it is allowed and was not seen.
    bool allowed = false;
    bool satisfies = false;  ///< The condition holds in it.
    /// If it is forbidden, one whole state: the fault may be in an item that is not shown.
    model::FinalState example = {};
  };

  std::string fabric;
  std::vector<Row> rows;
  std::uint64_t iterations = 0;
  /// Iterations in no row: an assumption, an await or the filter failed.
  std::uint64_t discarded = 0;

  /// Iterations that ended as the model forbids. Any at all fail the run.
  [[nodiscard]] std::uint64_t forbidden() const;
  [[nodiscard]] bool tested_nothing() const { return discarded == iterations; }
};

/// Executes the test on a real fabric. Alone, this process runs every node. Under a launcher
/// (FARSIDE_RANK is set) it is one node, all must make the same calls, and only rank 0 gets a
/// histogram. Throws base::LimitReached, or another Error if the fabric or the job is unfit.
std::optional<Histogram> run_on_fabric(const Test& test, const RunOptions& options,
                                       base::Budget& budget);

/// What `--run` prints, in whole lines.
std::string histogram_text(const Test& test, const Histogram& histogram);

/// How a script's iterations ended on a fabric.
struct Observations {
  std::map<model::FinalState, std::uint64_t> counts;
  std::uint64_t blocked = 0;  ///< Iterations in which some thread did not reach its end.
};

/// Runs the iterations and counts their final states, without consulting the model.
std::optional<Observations> observe(const model::Script& script, const RunOptions& options,
                                    base::Budget& budget);

/// Compares whole states with those that the model allows, not just the items that the test shows.
Histogram compare_with_model(const Test& test, const Observations& observations,
                             base::Budget& budget);

}  // namespace farside::litmus
