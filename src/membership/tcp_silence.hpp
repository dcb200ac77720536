#pragma once

// Whether the machine at the other end of a TCP connection is there. The evidence is its kernel's
// acknowledgements, so a peer that is busy or stopped still counts. TCP_USER_TIMEOUT would not do:
// it also ends a connection whose reader is merely stopped with a full buffer.

#include <chrono>
#include <cstdint>

namespace farside::membership {

/// Makes the kernel probe a TCP connection each second while it is idle.
void keep_alive(int socket);

/// For how long those probes have gone unanswered; zero if they have not.
std::chrono::milliseconds silence_of_idle(int socket);

/// Whether a TCP connection has bytes that the other machine may not have. False for other sockets.
bool has_bytes_in_flight(int socket);

/// Whether a TCP connection has been reset, which discards the bytes that were in flight.
bool is_reset(int socket);

/// Tells whether the other machine keeps acknowledging what this node writes on a connection.
class AckMonitor {
 public:
  enum class State : std::uint8_t {
    kIdle,     ///< All is acknowledged, so a heartbeat is due.
    kMoving,   ///< Some bytes were acknowledged since the last poll.
    kStuck,    ///< None were.
    kBlocked,  ///< The reader's buffer is full. TCP then probes too rarely to tell.
  };

  State poll(int socket);

 private:
  std::uint64_t acknowledged_ = 0;
};

}  // namespace farside::membership
