#pragma once

// The duty to call an object from one thread of a node at a time. The facts that watch over it
// give a client that keeps it no further order and no further executions.

#include "farside/spec/specification.hpp"

namespace farside::spec {

/// Requires that no other thread of the caller's node is in a call, and that all that another
/// thread has sent with `send_fact` has landed. It writes nothing, so it suits a call that may be
/// part of a failed `await` attempt.
void require_alone(Event& call);

/// Between these two, the caller is in a call. Entering requires it to be alone.
void enter_call(Event& call);
void leave_call(Event& call);

/// A write at NRW(to), which must land before another thread takes over.
void send_fact(Event& call, Rank to, Fact fact, Word value = 1);

/// A method with that duty.
template <void (*kMethod)(Event&)>
void alone(Event& call) {
  enter_call(call);
  kMethod(call);
  leave_call(call);
}

}  // namespace farside::spec
