#pragma once

#include <farside/farside.hpp>
#include <string>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// The `main` of Farside's side, whose arguments are a row and its budget.
inline int row_main(int argc, char** argv, void (*time_row)(Node&, const char*, Budget)) {
  return farside::run([&](Node& node) {
    if (argc != 3) throw UsageError("expected the arguments ROW MILLISECONDS");
    time_row(node, argv[1], Budget(std::stoi(argv[2])));
  });
}

}  // namespace farside::cli::bench
