// Prints what a get costs by chain, by one-sided reads and by a message to a server thread, with
// the server idle and busy. Run it with `farside run -n 2 chain_gets [MILLISECONDS]`.

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <farside/farside.hpp>
#include <string>

#include "cli/bench/harness.hpp"
#include "trial.hpp"

namespace {

using farside::chain::bench::Figures;
using farside::chain::bench::Method;
using farside::chain::bench::Target;
using farside::chain::bench::Trial;

constexpr std::array kTargets = {"table", "list, 1st of 8", "list, 8th of 8"};
constexpr std::array kMethods = {"chain", "chain, no `break`", "one-sided reads", "message"};

/// Who runs on which of two CPUs. The client has the first, and the writers the second.
struct Load {
  int writers;
  int answering_cpu;  ///< Of the server's other threads.
};
constexpr std::array<Load, 3> kLoads = {{{0, 1}, {2, 1}, {2, 0}}};

class Cpus {
 public:
  Cpus() {
    farside::expect(sched_getaffinity(0, sizeof allowed_, &allowed_) == 0);
    move_process(1);
    farside::expect(sched_getaffinity(0, sizeof second_, &second_) == 0);
  }

  void move_process(int cpu) const {
    farside::expect(sched_setaffinity(0, sizeof allowed_, &allowed_) == 0);
    farside::cli::bench::pin(cpu);
  }
  void move_thread_to_second() const {
    farside::expect(sched_setaffinity(0, sizeof second_, &second_) == 0);
  }

 private:
  cpu_set_t allowed_{};
  cpu_set_t second_{};
};

void run_row(farside::Node& node, const Cpus& cpus, Trial trial) {
  const char* target = kTargets.at(static_cast<std::size_t>(trial.target));
  const char* method = kMethods.at(static_cast<std::size_t>(trial.method));
  trial.place_writer = [&] { cpus.move_thread_to_second(); };
  std::array<Figures, kLoads.size()> row;
  for (std::size_t index = 0; index < row.size(); ++index) {
    cpus.move_process(node.rank() == 0 ? 0 : kLoads.at(index).answering_cpu);
    trial.writers = kLoads.at(index).writers;
    const std::string name = "trial" + std::to_string(100 * static_cast<int>(trial.target) +
                                                      10 * static_cast<int>(trial.method) + index);
    row.at(index) = run_trial(node, name, trial);
  }
  if (node.rank() != 0) return;
  const auto& [idle, crowded, apart] = row;
  std::printf("| %s | %s | %.2f | %.2f | %.2f | %.0f |", target, method, idle.trips,
              std::max(crowded.trips, apart.trips), idle.on_the_wire, idle.in_the_chain);
  for (const Figures& figures : row) {
    std::printf(" %.2f (%.2f) |", figures.median_ns / 1000, figures.p99_ns / 1000);
  }
  std::printf(" %.1f, %.1f |\n", crowded.sets_a_second / 1e6, apart.sets_a_second / 1e6);
}

}  // namespace

int main(int argc, char** argv) {
  const std::chrono::milliseconds time(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 400);
  return farside::run([&](farside::Node& node) {
    farside::expect(node.size() == 2, "there are two nodes");
    farside::expect(time.count() > 0 && time.count() <= 10'000, "a trial takes 1 to 10000 ms");
    const Cpus cpus;
    if (node.rank() == 0) {
      std::puts(
          "| get from | by | round trips | when busy | requests on the wire | in the chain "
          "| idle: median µs (99th percentile) | busy, crowded | busy, apart "
          "| million sets a second |\n|---|---|---|---|---|---|---|---|---|---|");
    }
    for (const Target target : {Target::kTable, Target::kFirstOfList, Target::kLastOfList}) {
      for (const Method method :
           {Method::kChain, Method::kChainWithoutBreak, Method::kReads, Method::kMessage}) {
        if (target == Target::kTable && method == Method::kChainWithoutBreak) continue;
        run_row(node, cpus, {.target = target, .method = method, .time = time});
      }
    }
  });
}
