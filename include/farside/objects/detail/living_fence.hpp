#pragma once

#include <algorithm>

#include "farside/error.hpp"
#include "farside/node.hpp"

namespace farside::detail {

/// A global fence for which memory that has gone with its node is no obstacle. That node's failure
/// is kept for this thread's next call.
[[gnu::always_inline]] inline void fence_the_living(Node& node, Where where = Where::current()) {
  try {
    node.global_fence(where);
  } catch (const PeerError& error) {
    const Ranks failed = node.failed_ranks();
    if (error.rank() == node.rank() || !std::ranges::binary_search(failed, error.rank())) throw;
    node.without_throwing([] { throw; });
  }
}

}  // namespace farside::detail
