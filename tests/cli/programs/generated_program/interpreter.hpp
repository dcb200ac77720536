#pragma once

#include <farside/farside.hpp>
#include <optional>

#include "script.hpp"

namespace generated {

/// A hash of all that each thread saw; 0 for a thread that the script lacks.
using Hashes = std::array<farside::Word, kThreads>;

struct Settings {
  Pattern pattern = Pattern::kNone;
  bool broken = false;
  /// For a real run: the seed of its pauses. It also prints each thread's hash.
  std::optional<std::uint64_t> schedule;
  /// An outcome that fails an `expect`.
  std::optional<Hashes> forbidden;
};

/// Runs this node's threads. Each hash is observed under the name "threadT".
void interpret(farside::Node& node, const Script& script, const Settings& settings);

}  // namespace generated
