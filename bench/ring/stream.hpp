#pragma once

// The work of the ring rows, for all sides. Each program is started as `PROGRAM ROW MILLISECONDS`.
// Node 0 sends numbered messages, one a call. A sample ends with a barrier, so it lasts until all
// is received.

#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

inline constexpr int kLongMessageWords = 4096 / sizeof(Word);
using LongMessage = std::span<Word, kLongMessageWords>;
using ConstLongMessage = std::span<const Word, kLongMessageWords>;

// All sides run the same machine code on a message. It uses the widest vectors that the CPU has, so
// that moving the bytes is the limit.
#if defined(__x86_64__)
#define FARSIDE_BENCH_WIDE [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define FARSIDE_BENCH_WIDE [[gnu::noinline]]
#endif

FARSIDE_BENCH_WIDE inline void build_message(LongMessage message, Word number) {
  for (int at = 0; at < kLongMessageWords; ++at) message[at] = number + at;
}

FARSIDE_BENCH_WIDE inline bool is_message(ConstLongMessage message, Word number) {
  Word wrong_bits = 0;
  for (int at = 0; at < kLongMessageWords; ++at) wrong_bits |= message[at] ^ (number + at);
  return wrong_bits == 0;
}

/// `pass(number)` sends or receives that message, and says whether it was intact.
template <class Side, class Pass>
void time_messages(Side& side, int rank, Budget budget, Pass pass) {
  constexpr Word kMessagesInOperation = 4096;  // so that the barrier does not count
  pin(rank);
  Word sent = 0;
  const auto stream = [&](Word n) {
    bool intact = true;
    const Word last = sent + n * kMessagesInOperation;
    for (Word number = sent; number < last;) intact &= pass(++number);
    sent = last;
    validate(intact, "a message was lost or torn");
    side.barrier();
  };
  const auto agree = [&](Word value) {
    side.spread(std::span(&value, 1));
    return value;
  };
  Result result = measure(stream, budget, {.synchronize = [&] { side.barrier(); }, .agree = agree});
  for (double* time : {&result.median, &result.p10, &result.p90}) *time /= kMessagesInOperation;
  result.operations *= kMessagesInOperation;
  if (rank == 0) std::cout << to_json(result) << '\n' << std::flush;
}

/// The receivers copy each message into a buffer of their own.
///
/// `side.spread(words)` sends on node 0 and receives elsewhere.
template <class Side>
void time_stream(Side& side, int rank, std::span<char*> arguments) {
  const std::string row = arguments.size() == 3 ? arguments[1] : "";
  validate(row == "ring-64" || row == "ring-4k", "expected ring-64 or ring-4k, and MILLISECONDS");
  std::vector<Word> message((row == "ring-64" ? 64 : 4096) / sizeof(Word));
  time_messages(side, rank, Budget(std::stoi(arguments[2])), [&](Word number) {
    if (rank == 0) message.front() = message.back() = number;
    side.spread(std::span(message));
    return message.front() == number && message.back() == number;
  });
}

/// The sender computes every word of 4 KiB, and the receiver checks every word. Nobody copies.
///
/// `side.send(build)` and `side.receive(read)` call their argument on the message where it lies.
template <class Side>
void time_stream_in_place(Side& side, int rank, std::span<char*> arguments) {
  validate(arguments.size() == 3 && arguments[1] == std::string("ring-4k-in-place"),
           "expected ring-4k-in-place, and MILLISECONDS");
  time_messages(side, rank, Budget(std::stoi(arguments[2])), [&](Word number) {
    bool intact = true;
    if (rank == 0) {
      side.send([&](LongMessage message) { build_message(message, number); });
    } else {
      side.receive([&](ConstLongMessage message) { intact = is_message(message, number); });
    }
    return intact;
  });
}

}  // namespace farside::cli::bench
