#pragma once

// How objects go on when a peer has failed, or when an exception ends a call half way.

#include <algorithm>
#include <exception>
#include <string>

#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::detail {

/// Call it while handling an exception that ends a call in the middle of `object`'s protocol. It
/// poisons the object, so that nobody waits for the rest of that call, and returns the message.
std::string abandon_call(const Object& object);

/// Remembers that this node has abandoned a call. Its later calls must then be refused, since they
/// would pair with the wrong calls of the other nodes. For one thread at a time.
class AbandonedCall {
 public:
  void record(const Object& object) { cause_ = abandon_call(object); }
  void throw_if_any() const {
    if (!cause_.empty()) throw UsageError(cause_);
  }

 private:
  std::string cause_;
};

/// A global fence that passes over failed peers, whose memory has gone with them. The PeerError is
/// kept for this thread's next call.
[[gnu::always_inline]] inline void fence_live_peers(Node& node, Where where = Where::current()) {
  try {
    node.global_fence(where);
  } catch (const PeerError& error) {
    const Ranks failed = node.failed_ranks();
    if (error.rank() == node.rank() || !std::ranges::binary_search(failed, error.rank())) throw;
    node.without_throwing([] { throw; });
  }
}

/// Calls `send` on each of `receivers`. If one has failed, the rest are still sent to, and the
/// first PeerError is thrown at the end.
template <class Receivers, class Send>
[[gnu::always_inline]] inline void send_to_each(const Receivers& receivers, Send send) {
  std::exception_ptr first;
  for (const auto& receiver : receivers) {
    try {
      send(receiver);
    } catch (const PeerError&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace farside::detail
