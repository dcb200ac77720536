#pragma once

// For an object that starts each call with a global fence, and ends it with puts that need none:
// signals, each of which its receiver awaits, into memory that nobody else reads. Fencing those in
// the next call orders nothing that anyone can observe, and on a network it costs a hop.

#include "farside/node.hpp"

namespace farside::detail {

void mark_signals_slowly(const Node& node) noexcept;
[[nodiscard]] bool has_only_signalled_slowly(const Node& node) noexcept;

/// All that this thread has posted since its last global fence are such signals.
inline void mark_signals(const Node& node) noexcept {
  if (this_thread.direct != &node) mark_signals_slowly(node);
}

/// True only if this thread has posted nothing since `mark_signals`. Never under the checker.
[[nodiscard]] inline bool has_only_signalled(const Node& node) noexcept {
  return this_thread.direct != &node && has_only_signalled_slowly(node);
}

}  // namespace farside::detail
