#pragma once

// Programs for two nodes that need RangeStore's waits. tests/spec/mutants runs them.

#include <string>

#include "farside/expect.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/range_store.hpp"

namespace farside::testing::range_races {

/// Node 1 gets a value from the log. The entry is as long as two empty ones, so that a reader that
/// does not wait for it parses zeroes safely.
inline void remote_get(Node& node) {
  RangeStore store(node, "store", {.bytes_per_partition = 32, .log_bytes = 16, .versions = 3});
  Barrier filled(node, "filled");
  if (node.rank() == 0) store.put("k", "value");
  filled.arrive_and_wait();
  if (node.rank() == 1) expect(store.get("k") == "value", "the value that was put");
}

/// A remote write races one of the host's own.
inline void two_writers(Node& node) {
  RangeStore store(node, "store", {.bytes_per_partition = 32, .log_bytes = 16, .versions = 3});
  Barrier written(node, "written");
  store.put(std::to_string(node.rank()), "v");
  written.arrive_and_wait();
  if (node.rank() == 0) expect(store.get("0") && store.get("1"), "neither write is lost");
}

}  // namespace farside::testing::range_races
