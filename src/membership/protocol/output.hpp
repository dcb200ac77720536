#pragma once

#include <cstdint>
#include <vector>

#include "membership/protocol/packet.hpp"

namespace farside::membership {

struct Event {
  enum class Kind : std::uint8_t {
    kMessage,
    kDeparture,  ///< Once for a rank, and no message from it follows.
    kExpulsion,  ///< Of this node, or it has found itself without a majority. Nothing follows.
  };

  Kind kind;
  Rank from = 0;
  SharedMessage message = {};
  Departure departure = {};
};

/// What the machine wants done. Its driver empties the lists.
struct Output {
  struct Transmission {
    Rank to;
    Packet packet;
  };

  std::vector<Transmission> packets;
  Ranks dials;  ///< Each is to be called, and called again, while the machine `wants` it.
  std::vector<Event> events;
};

}  // namespace farside::membership
