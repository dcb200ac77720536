#pragma once

#include <cstdint>

namespace farside {

/// Traffic that a node has started. Subtract two readings to measure what lies between them.
struct Counters {
  std::uint64_t puts = 0;
  std::uint64_t gets = 0;
  std::uint64_t atomics = 0;
  std::uint64_t bytes_put = 0;
  std::uint64_t bytes_got = 0;

  // What those operations cost on a NIC. All are 0 on `shm`, which has none.
  std::uint64_t requests = 0;     ///< Work requests, those of fences and waits included.
  std::uint64_t doorbells = 0;    ///< Lists of requests handed to the NIC.
  std::uint64_t completions = 0;  ///< Requests that asked for a completion.
  std::uint64_t connections = 0;  ///< Queue pairs opened.

  [[nodiscard]] std::uint64_t operations() const { return puts + gets + atomics; }

  friend bool operator==(const Counters&, const Counters&) = default;
};

Counters operator+(Counters a, const Counters& b);
Counters operator-(Counters a, const Counters& b);

}  // namespace farside
