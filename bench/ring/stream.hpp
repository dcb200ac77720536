#pragma once

// The work of the ring rows, for both sides. Each program is started as `PROGRAM ROW MILLISECONDS`.

#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// Node 0 sends numbered messages, one a call, and the others copy each into a buffer of their own.
/// A sample ends with a barrier, so it lasts until all is received.
///
/// `side.spread(words)` sends on node 0 and receives elsewhere.
template <class Side>
void time_stream(Side& side, int rank, std::span<char*> arguments) {
  const std::string row = arguments.size() == 3 ? arguments[1] : "";
  validate(row == "ring-64" || row == "ring-4k", "expected ring-64 or ring-4k, and MILLISECONDS");
  std::vector<Word> message((row == "ring-64" ? 64 : 4096) / sizeof(Word));
  constexpr Word kMessagesInOperation = 4096;  // so that the barrier does not count
  pin(rank);

  Word number = 0;
  const auto stream = [&](Word n) {
    bool intact = true;
    for (const Word last = number + n * kMessagesInOperation; number < last;) {
      ++number;
      if (rank == 0) message.front() = message.back() = number;
      side.spread(std::span(message));
      intact &= message.front() == number && message.back() == number;
    }
    validate(intact, "a message was lost or torn");
    side.barrier();
  };
  const auto agree = [&](Word value) {
    side.spread(std::span(&value, 1));
    return value;
  };
  Result result = measure(stream, Budget(std::stoi(arguments[2])),
                          {.synchronize = [&] { side.barrier(); }, .agree = agree});
  for (double* time : {&result.median, &result.p10, &result.p90}) *time /= kMessagesInOperation;
  result.operations *= kMessagesInOperation;
  if (rank == 0) std::cout << to_json(result) << '\n' << std::flush;
}

}  // namespace farside::cli::bench
