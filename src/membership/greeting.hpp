#pragma once

#include <optional>
#include <string>

#include "farside/error.hpp"
#include "membership/handshake.hpp"
#include "membership/link.hpp"

namespace farside::membership {

/// A connection whose other end has proved that it belongs to the job.
struct Acquaintance {
  Introduction peer;
  Link link;
};

/// Reads what has arrived, passes a whole message to `hear` and sends its reply. A connection that
/// closes, or announces more than a handshake holds, counts as garbled.
template <class Hear>
Step take_step(Link& link, Hear hear) {
  const bool open = link.receive();
  std::optional<std::string> message;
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
