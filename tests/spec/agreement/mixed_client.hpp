#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "farside/check.hpp"

namespace farside::testing {

/// A random program of 2 or 3 nodes that mixes two objects with raw operations on a word of each
/// node. It observes all that it reads. It may deadlock, as with a barrier in a critical section.
class MixedClient {
 public:
  explicit MixedClient(std::uint64_t seed);

  [[nodiscard]] CheckReport check(bool abstract) const;

  /// A line a node.
  [[nodiscard]] std::string text() const;

 private:
  static constexpr std::size_t kRaw = 2;

  struct Step {
    std::size_t object;  ///< 0, 1 or kRaw.
    std::size_t move;
    Rank peer = 0;  ///< Of a raw operation.
  };

  void run(Node& node) const;

  std::vector<std::size_t> libraries_;
  std::vector<std::vector<Step>> threads_;
};

}  // namespace farside::testing
