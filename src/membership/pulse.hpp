#pragma once

#include <atomic>
#include <cstdint>

namespace farside::membership {

/// Tells whether the machine at the other end of a TCP connection is there. Its kernel vouches for
/// it by acknowledging bytes, so a peer that is busy or stopped still has a pulse. TCP_USER_TIMEOUT
/// would not do: it also ends a connection whose reader is merely stopped with a full buffer.
class Pulse {
 public:
  /// Call it once a tick. True if nothing is on its way, so that a heartbeat should be.
  bool take(int socket);

  /// For how many ticks bytes have gone unacknowledged. Any thread may ask.
  [[nodiscard]] int silence() const { return silence_; }

 private:
  std::uint64_t acknowledged_ = 0;
  std::atomic<int> silence_ = 0;
};

/// Whether a TCP connection has bytes that the other machine may not have. False for other sockets.
bool has_bytes_in_flight(int socket);

}  // namespace farside::membership
