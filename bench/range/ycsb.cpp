// YCSB E on RangeStore. Node 1 hosts the one partition, and node 0 makes one call at a time.
//
//   farside run -n 2 range_ycsb ycsb-e-hashed MILLISECONDS

#include <iostream>

#include "../store/row_main.hpp"
#include "client.hpp"

namespace farside::cli::bench {
namespace {

void time_row(Node& node, const char* row, Budget budget) {
  pin(node.rank());
  ScanWorkload workload(row);
  RangeStore store(node, "store", range_options_for(2 * kLoaded));
  Barrier loaded(node, "loaded");
  if (node.rank() == 1) {
    for (const Step& step : workload.loading()) perform(store, step);
  }
  loaded.arrive_and_wait();
  if (node.rank() != 0) return;

  std::vector<Step> steps = workload.draw();
  std::size_t next = 0;
  const auto perform_runs = [&](Word runs) {
    for (Word done = 0; done < runs * kRun; ++done, ++next) {
      if (next == steps.size()) {
        steps = workload.draw();
        next = 0;
      }
      perform(store, steps[next]);
    }
  };
  std::cout << to_json(for_one_operation(measure(perform_runs, budget), 1)) << '\n';
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::cli::bench::row_main(argc, argv, farside::cli::bench::time_row);
}
