#pragma once

// Non-blocking sockets, and waiting for them.

#include <chrono>
#include <cstdint>
#include <vector>

#include "base/address.hpp"
#include "base/fork.hpp"
#include "base/system.hpp"

namespace farside::base {

/// A forked child does not inherit a socket, since that would hide its parent's death.
using Socket = Uninherited;

/// These two return nothing, and leave the reason in errno, if the address will not do. Their
/// sockets never block.
Socket listen_at(const Address& address);
Socket start_connecting(const Address& address);

/// Returns nothing, with the reason in errno, if nobody can be accepted now.
Socket accept_from(const Socket& listener);

/// Waits for any of many descriptors, each known by a tag.
class Poller {
 public:
  struct Event {
    std::int64_t tag;
    bool writable;
  };

  Poller();

  /// Readable while it has an event, so that another poller can watch it.
  [[nodiscard]] int fd() const { return epoll_.get(); }

  /// Watches for input. Throws ResourceError.
  void watch(int fd, std::int64_t tag);
  /// Starts or stops watching for room to write too. Does nothing unless `fd` is watched.
  void watch_output(int fd, std::int64_t tag, bool wanted);
  void forget(int fd);

  /// May return early with nothing, and may name a descriptor that has nothing after all.
  std::vector<Event> wait_until(std::chrono::steady_clock::time_point deadline);
  std::vector<Event> ready() { return wait_for(0); }

 private:
  std::vector<Event> wait_for(int milliseconds);

  Descriptor epoll_;
};

}  // namespace farside::base
