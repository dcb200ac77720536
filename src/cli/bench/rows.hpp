#pragma once

#include <span>
#include <string_view>

#include "cli/bench/harness.hpp"
#include "farside/node.hpp"

namespace farside::cli::bench {

/// One measurement of `farside bench`. It gets a job of its own.
struct Row {
  std::string_view name;
  std::string_view operation;
  Rank nodes;
  Result (*measure)(Node& node, Budget budget);
};

std::span<const Row> rows();

}  // namespace farside::cli::bench
