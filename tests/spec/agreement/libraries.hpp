#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "farside/spec/verify.hpp"

namespace farside::testing {

enum class Use : std::uint8_t {
  kFreely,    ///< Any moves; none of them waits for another thread's.
  kInTurn,    ///< A thread makes all the moves, in order.
  kTogether,  ///< Every thread does.
};

/// An object that a mixed client may use.
struct Library {
  std::string name;
  Use use;
  spec::Subject subject;

  /// Those that `rank` may make, by index.
  [[nodiscard]] std::vector<std::size_t> moves_of(Rank rank) const;
};

const std::vector<Library>& libraries();

}  // namespace farside::testing
