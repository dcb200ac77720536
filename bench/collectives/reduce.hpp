#pragma once

// The work of the all-reduce rows, for both sides. Each program is started as
// `PROGRAM ROW MILLISECONDS`, on any number of nodes.

#include <cmath>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// The nodes sum doubles in place. A node's term is its rank plus a number that differs from
/// element to element and from operation to operation, and every element of the result is checked.
/// Filling and checking a long vector would dilute the time, so it is summed 32 times in between.
///
/// `side.sum(doubles)` is the all-reduce.
template <class Side>
void time_all_reduce(Side& side, int rank, int nodes, std::span<char*> arguments) {
  const std::string row = arguments.size() == 3 ? arguments[1] : "";
  validate(row == "all-reduce-8" || row == "all-reduce-1m",
           "expected all-reduce-8 or all-reduce-1m, and MILLISECONDS");
  const int length = row == "all-reduce-8" ? 1 : (1 << 20) / sizeof(double);
  const int calls = length == 1 ? 1 : 32;
  const double growth = std::pow(nodes, calls);
  const double mean_rank = (nodes - 1) / 2.0;
  std::vector<double> data(static_cast<std::size_t>(length));
  pin(rank);

  double number = 0;
  const auto reduce = [&](Word n) {
    bool exact = true;
    for (; n > 0; --n) {
      ++number;
      for (int at = 0; at < length; ++at) data[at] = number + at + rank;
      for (int call = 0; call < calls; ++call) side.sum(std::span(data));
      for (int at = 0; at < length; ++at) {
        exact &= std::abs(data[at] - (number + at + mean_rank) * growth) < growth / 1000;
      }
    }
    validate(exact, "a sum is wrong");
  };
  const auto agree = [&](Word value) {
    double term = rank == 0 ? static_cast<double>(value) : 0;
    side.sum(std::span(&term, 1));
    return static_cast<Word>(term);
  };
  Result result = measure(reduce, Budget(std::stoi(arguments[2])),
                          {.synchronize = [&] { agree(0); }, .agree = agree});
  for (double* time : {&result.median, &result.p10, &result.p90}) *time /= calls;
  result.operations *= static_cast<Word>(calls);
  if (rank == 0) std::cout << to_json(result) << '\n' << std::flush;
}

}  // namespace farside::cli::bench
