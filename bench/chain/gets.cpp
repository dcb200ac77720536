// Prints what a get costs by chain, by one-sided reads and by a message to a server thread, with
// the server idle and busy. Run it with `farside run -n 2 chain_gets [MILLISECONDS]`.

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

constexpr int kBusyWriters = 2;
constexpr std::array kTargets = {"table", "list, 1st of 8", "list, 8th of 8"};
constexpr std::array kMethods = {"chain", "chain, no `break`", "one-sided reads", "message"};

void print(const Figures& figures) {
  std::printf(" %.2f | %.2f | %.0f | %.2f | %.2f |", figures.trips, figures.on_the_wire,
              figures.in_the_chain, figures.median_ns / 1000, figures.p99_ns / 1000);
}

void run_row(farside::Node& node, std::size_t target, std::size_t method,
             std::chrono::milliseconds time) {
  for (const int writers : {0, kBusyWriters}) {
    const std::string name = std::to_string(100 * target + 10 * method) + (writers == 0 ? "" : "b");
    const Figures figures = farside::chain::bench::run_trial(
        node, name, {static_cast<Target>(target), static_cast<Method>(method), writers, time});
    if (node.rank() != 0) continue;
    std::printf("| %s | %s | %s |", kTargets.at(target), kMethods.at(method),
                writers == 0 ? "idle" : "busy");
    print(figures);
    std::puts("");
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::chrono::milliseconds time(argc > 1 ? std::strtol(argv[1], nullptr, 10) : 500);
  return farside::run([&](farside::Node& node) {
    farside::expect(node.size() == 2, "there are two nodes");
    farside::expect(time.count() > 0 && time.count() <= 10'000, "a row takes 1 to 10000 ms");
    farside::cli::bench::pin(node.rank());
    if (node.rank() == 0) {
      std::puts(
          "| get from | by | server | round trips | requests on the wire | in the chain "
          "| median, µs | 99th percentile |\n|---|---|---|---|---|---|---|---|");
    }
    for (std::size_t target = 0; target < kTargets.size(); ++target) {
      for (std::size_t method = 0; method < kMethods.size(); ++method) {
        const bool exists = static_cast<Target>(target) != Target::kTable ||
                            static_cast<Method>(method) != Method::kChainWithoutBreak;
        if (exists) run_row(node, target, method, time);
      }
    }
  });
}
