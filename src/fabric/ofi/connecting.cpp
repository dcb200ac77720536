// How two engines get their one connection. The node that needs it first invites the other over
// the control plane, with a pass; the other dials, and shows the pass. Nobody else is let in.

#include <sodium.h>

#include <algorithm>

#include "base/codec.hpp"
#include "fabric/ofi/engine.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

struct Encoded : Invitation {
  MSGPACK_DEFINE(listener, pass.rank, pass.secret)
};

}  // namespace

Link& Engine::reach(Rank rank) {
  std::unique_lock lock(*this);
  Peer& other = peer(rank);
  Pipe& pipe = other.link.pipe();
  if (other.pass || other.invitation || pipe.attached() || pipe.broken()) return other.link;
  try {
    if (sodium_init() < 0) throw ResourceError("cannot draw random numbers");
    Pass& pass = other.pass.emplace(Pass{.rank = static_cast<std::uint64_t>(rank)});
    randombytes_buf(pass.secret.data(), pass.secret.size());
    const std::string invitation = base::encode(Encoded{{port_.name(), pass}});
    lock.unlock();
    control_.ask(rank, invitation);
  } catch (const Error& error) {
    if (!lock) lock.lock();
    pipe.close(error.what());
    throw;
  }
  return other.link;
}

void Engine::accept_invitation(Rank from, std::string_view invitation) {
  Peer& other = peer(from);
  Pipe& pipe = other.link.pipe();
  if (pipe.broken()) throw PeerError(from, pipe.cause());
  // When two invitations cross, the lower rank dials.
  if (pipe.attached() || (other.pass && from < self_)) return;
  other.invitation = base::decode<Encoded>(invitation);
  other.pass.reset();
  dial(other);
  if (pipe.broken()) throw ResourceError(pipe.cause());
}

/// While the network has no way to the peer, the pipe stays detached and each patrol tries again.
void Engine::dial(Peer& other) {
  Pipe& pipe = other.link.pipe();
  if (!other.invitation || pipe.attached() || pipe.broken()) return;
  try {
    Handle<fid_ep> endpoint = port_.dial(other.invitation->listener, other.invitation->pass);
    if (endpoint) pipe.attach(std::move(endpoint));
  } catch (const Error& error) {
    pipe.close(error.what());
  }
}

void Engine::handle_events() {
  constexpr int kMostAtOnce = 64;  // so that a flood of strangers cannot keep the lock
  for (int handled = 0; handled < kMostAtOnce; ++handled) {
    std::optional<Port::Event> event = port_.next_event();
    if (!event) return;
    if (event->kind == Port::Event::Kind::kKnock) {
      admit(*event);
      continue;
    }
    const auto concerned = std::ranges::find_if(
        peers_, [&](Peer* other) { return other->link.pipe().is(event->endpoint); });
    if (concerned == peers_.end()) continue;
    Pipe& pipe = (*concerned)->link.pipe();
    if (event->kind == Port::Event::Kind::kConnected) {
      (*concerned)->invitation.reset();
      pipe.on_connected();
    } else if (event->kind == Port::Event::Kind::kUnreachable && (*concerned)->invitation) {
      pipe.detach();
      poll();  // its cancelled receives
    } else {
      poll();  // its last words
      pipe.close("its data connection broke: " + event->cause);
    }
  }
}

void Engine::admit(Port::Event& knock) {
  Peer* caller = knock.pass.rank < by_rank_.size() ? by_rank_[knock.pass.rank].get() : nullptr;
  if (caller == nullptr || !caller->pass || caller->link.broken() ||
      sodium_memcmp(&*caller->pass, &knock.pass, sizeof(Pass)) != 0) {
    return port_.reject(*knock.caller);
  }
  caller->pass.reset();
  try {
    caller->link.pipe().attach(port_.accept(*knock.caller));
  } catch (const Error& error) {
    caller->link.pipe().close(error.what());
  }
}

}  // namespace farside::fabric::ofi
