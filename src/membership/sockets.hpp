#pragma once

// Non-blocking sockets, who is at their other end, and waiting for them.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fork.hpp"
#include "base/system.hpp"
#include "membership/address.hpp"

namespace farside::membership {

using Clock = std::chrono::steady_clock;

/// A forked child does not inherit a socket, since that would hide its parent's death.
using Socket = base::Uninherited;

/// These two return nothing, and leave the reason in errno, if the address will not do. They throw
/// UsageError if other machines can reach it and there is no secret. Their sockets never block.
Socket listen_at(const Address& address, std::string_view secret);
Socket start_connecting(const Address& address, std::string_view secret);

/// Returns nothing, with the reason in errno, if nobody can be accepted now.
Socket accept_from(const Socket& listener);

/// False for a Unix socket whose other end is another user's.
bool may_be_member(int socket);

/// Whether the other end of a connection within this machine is this user's. Nothing if that end
/// has been closed. Throws UsageError if the kernel does not say.
std::optional<bool> is_own_user(int socket);

/// Whether a connection leaves this machine.
bool is_remote(int socket);

/// Waits for any of many descriptors, each known by a tag.
class Poller {
 public:
  struct Event {
    std::int64_t tag;
    bool writable;
  };

  Poller();

  /// Watches for input. Throws ResourceError.
  void watch(int fd, std::int64_t tag);
  /// Starts or stops watching for room to write too. Does nothing unless `fd` is watched.
  void watch_output(int fd, std::int64_t tag, bool wanted);
  void forget(int fd);

  /// May return early with nothing, and may name a descriptor that has nothing after all.
  std::vector<Event> wait_until(Clock::time_point deadline);

 private:
  base::Descriptor epoll_;
};

}  // namespace farside::membership
