#pragma once

// Two ways in which an object can avoid a fence on its usual path.

#include "farside/node.hpp"

namespace farside::detail {

/// An asymmetric fence: empties the store buffer of every thread of the node's process, so that the
/// other threads need only a compiler barrier. Returns false and sets `errno` if that fails.
[[nodiscard]] bool fence_all_threads(const Node& node);
[[nodiscard]] bool can_fence_all_threads(const Node& node);

// A signal is a put that its receiver awaits, into memory that nobody else reads. A call that
// starts with a global fence may skip it if only signals were posted since the last one: it would
// order nothing that anyone can observe, and on a network it costs a hop.

void mark_signals_slowly(const Node& node) noexcept;
[[nodiscard]] bool has_only_signalled_slowly(const Node& node) noexcept;

/// Records that this thread has posted only signals since its last global fence.
inline void mark_signals(const Node& node) noexcept {
  if (!is_direct(&node)) mark_signals_slowly(node);
}

/// True only if this thread has posted nothing since `mark_signals`. The checker says false.
[[nodiscard]] inline bool has_only_signalled(const Node& node) noexcept {
  return !is_direct(&node) && has_only_signalled_slowly(node);
}

}  // namespace farside::detail
