#pragma once

#include <optional>
#include <string_view>

#include "farside/error.hpp"
#include "membership/handshake.hpp"
#include "membership/link.hpp"

namespace farside::membership {

inline constexpr const char* kAnotherUser =
    "the other end belongs to another user, and a job with no secret admits only its own; run "
    "every "
    "node as one user, or give them all the same FARSIDE_SECRET";

/// A connection whose other end has proved that it belongs to the job.
struct Acquaintance {
  Introduction peer;
  Link link;
};

/// Reads what has arrived, passes a whole message to `hear` and sends its reply. A connection that
/// closes, or announces more than a handshake holds, counts as garbled.
template <class Hear>
Step take_step(Link& link, Hear hear) {
  const bool open = link.receive() < Link::Input::kClosed;
  std::optional<std::string_view> message;
  try {
    message = link.next(kMaxHandshakeBytes);
  } catch (const Error&) {
    return {};
  }
  if (!message) return {open ? Step::Outcome::kGoOn : Step::Outcome::kGarbled};
  Step step = hear(*message);
  if (!step.reply.empty()) link.send(step.reply);
  return step;
}

}  // namespace farside::membership
