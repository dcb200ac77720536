#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "base/system.hpp"
#include "check/native/traps.hpp"

namespace farside::checker {

/// While it lives, the programs that this thread checks run the same code, so they share what is
/// dear to get. One that is made inside another leaves that to the outer one.
class Series {
 public:
  Series() {
    if (outermost == nullptr) outermost = this;
  }
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  ~Series() {
    if (outermost == this) outermost = nullptr;
  }

  /// Null outside any.
  [[nodiscard]] static Series* current() { return outermost; }

  const bool is_debugged = outermost == nullptr && checker::is_debugged();
  /// Of fibers that have ended, with their guards in place.
  std::vector<base::Mapping> spare_stacks;
  /// Whether a fiber may throw from a place, by its source lines and its depth of stack.
  std::unordered_map<std::uint64_t, bool> may_throw;

 private:
  static inline constinit thread_local Series* outermost = nullptr;
};

}  // namespace farside::checker
