#pragma once

// The control plane's sockets, and who is at their other end.

#include <chrono>
#include <optional>
#include <string_view>

#include "base/sockets.hpp"

namespace farside::membership {

using Clock = std::chrono::steady_clock;
using base::Address;
using base::Poller;
using base::Socket;

/// As those of `base`, but they throw UsageError if other machines can reach the address and there
/// is no secret.
Socket listen_at(const Address& address, std::string_view secret);
Socket start_connecting(const Address& address, std::string_view secret);

/// False for a Unix socket whose other end is another user's.
bool may_be_member(int socket);

/// Whether the other end of a connection within this machine is this user's. Nothing if that end
/// has been closed. Throws UsageError if the kernel does not say.
std::optional<bool> is_own_user(int socket);

/// Whether a connection leaves this machine.
bool is_remote(int socket);

}  // namespace farside::membership
