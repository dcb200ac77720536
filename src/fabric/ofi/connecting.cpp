// How two engines get their one connection. The node that needs it first invites the other over
// the control plane, with a pass; the other dials, and shows the pass. Nobody else is let in.

#include <sodium.h>

#include <algorithm>
#include <cstring>

#include "base/wire.hpp"
#include "fabric/ofi/engine.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {

Link& Engine::reach(Rank rank) {
  std::unique_lock lock(*this);
  Peer& other = peer(rank);
  Pipe& pipe = other.link.pipe();
  if (other.pass || pipe.attached() || pipe.broken()) return other.link;
  try {
    if (sodium_init() < 0) throw ResourceError("cannot draw random numbers");
    Pass& pass = other.pass.emplace(Pass{.rank = static_cast<std::uint64_t>(rank)});
    randombytes_buf(pass.secret.data(), pass.secret.size());
    const std::string invitation = base::Writer()
                                       .text(port_.name())
                                       .text({reinterpret_cast<const char*>(&pass), sizeof pass})
                                       .take();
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
  base::Reader reader(invitation);
  const std::string_view name = reader.text();
  const std::string_view bytes = reader.text();
  Pass pass;
  std::memcpy(&pass, bytes.data(), std::min(bytes.size(), sizeof pass));

  Peer& other = peer(from);
  Pipe& pipe = other.link.pipe();
  if (pipe.broken()) throw PeerError(from, pipe.cause());
  // When two invitations cross, the lower rank dials.
  if (pipe.attached() || (other.pass && from < self_)) return;
  other.pass.reset();
  try {
    pipe.attach(port_.dial(name, pass));
  } catch (const Error& error) {
    pipe.close(error.what());
    throw;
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
      pipe.on_connected();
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
