#pragma once

// What the peers' programs share. Each is started as `PROGRAM ROW MILLISECONDS`.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <new>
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

/// A T that the processes share after a fork. The other sides have shared pages too: private ones
/// may be huge, which changes a copy's speed.
template <class T>
T& make_shared_across_fork() {
  void* pages = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  validate(pages != MAP_FAILED, "cannot map shared memory");
  return *new (pages) T;
}

/// Runs `node(0)` and `node(1)` in a process each, and returns the exit status. Two threads would
/// not do: `pin` moves a whole process, so both would spin on one CPU, for a time slice each.
inline int run_two_nodes(const std::function<void(int)>& node) {
  for (const int rank : {0, 1}) {
    const pid_t child = fork();
    validate(child >= 0, "cannot fork");
    if (child > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // or it would wait for ever for a node that has failed
    node(rank);
    std::cout.flush();
    std::_Exit(EXIT_SUCCESS);
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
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
