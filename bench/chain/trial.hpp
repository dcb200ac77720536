#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "farside/node.hpp"

namespace farside::chain::bench {

enum class Target : std::uint8_t { kTable, kFirstOfList, kLastOfList };
enum class Method : std::uint8_t { kChain, kChainWithoutBreak, kReads, kMessage };

struct Trial {
  Target target = Target::kTable;
  Method method = Method::kChain;
  int writers = 0;  ///< Threads of the server that overwrite the keys without a pause.
  std::chrono::milliseconds time{500};
  std::function<void()> place_writer = [] {};  ///< Each writer calls it first.
};

/// For one get. The counts are means.
struct Figures {
  double trips = 0;         ///< The client's reads and atomics, and the calls that were answered.
  double on_the_wire = 0;   ///< Puts, gets and atomics of both nodes.
  double in_the_chain = 0;  ///< Work requests that the software NIC executed.
  double median_ns = 0;
  double p99_ns = 0;
  double sets_a_second = 0;  ///< Of all writers, meanwhile.
};

/// Node 0 gets keys from node 1, one at a time, and validates each value. Only node 0 has figures.
Figures run_trial(Node& node, const std::string& name, const Trial& trial);

}  // namespace farside::chain::bench
