#pragma once

// What the peers' programs share. Each is started as `PROGRAM ROW MILLISECONDS`.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

#include "cli/bench/workloads.hpp"

namespace farside::cli::bench {

template <Side S>
using Workloads = std::map<std::string, Result (*)(S&, Budget)>;

/// Runs this node's part of the row that `arguments` name; node 0 prints the result.
/// A failure ends the process, since the other nodes would wait for ever.
template <Side S>
void run_row(S& side, const Workloads<S>& workloads, std::span<char*> arguments) noexcept {
  try {
    if (arguments.size() != 3 || !workloads.contains(arguments[1]) || side.size() < 2) {
      std::string usage = "expected two nodes or more, and the arguments ROW MILLISECONDS. Rows:";
      for (const auto& [name, workload] : workloads) usage += " " + name;
      throw std::invalid_argument(usage);
    }
    pin(side.rank());
    const Result result = workloads.at(arguments[1])(side, Budget(std::stoi(arguments[2])));
    side.barrier();
    if (side.rank() == 0) std::cout << to_json(result) << '\n' << std::flush;
  } catch (const std::exception& error) {
    std::cerr << arguments[0] << ": " << error.what() << '\n';
    std::_Exit(EXIT_FAILURE);
  }
}

/// For spin loops. One that never pauses hands a cache line over more slowly.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Reads a word that another CPU writes.
inline Word load_shared(const Word& word) { return __atomic_load_n(&word, __ATOMIC_ACQUIRE); }

}  // namespace farside::cli::bench
