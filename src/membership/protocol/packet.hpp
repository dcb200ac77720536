#pragma once

// What the nodes of a running job send each other, and what a node's state machine puts out.

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.hpp"
#include "farside/types.hpp"

namespace farside::membership {

/// The time since the node started, less any time for which it did not run.
using Time = std::chrono::milliseconds;
inline constexpr Time kNever = Time::max();

/// Numbers an attempt to change the view. No two attempts in a job have the same.
using Ballot = std::uint64_t;
/// The ballot in which a view was first proposed; 0 for the first view.
using ViewNumber = std::uint64_t;

/// Why a rank is no longer in the job.
struct Departure {
  enum Kind : std::uint8_t { kLeft, kFailed, kExpelled };

  Rank rank = 0;
  std::uint8_t kind = kFailed;
  std::string cause = {};
  /// The rank said, as it quit, that it had not voted on the successor of this view or a later one.
  ViewNumber abstains_from = std::numeric_limits<ViewNumber>::max();

  /// Whether the rank ended without saying so itself.
  [[nodiscard]] bool is_sudden() const {
    return abstains_from == std::numeric_limits<ViewNumber>::max();
  }

  MSGPACK_DEFINE(rank, kind, cause, abstains_from)
};

/// The step from one view to the next.
struct ViewChange {
  ViewNumber from = 0;
  ViewNumber to = 0;
  std::vector<Departure> removed = {};

  MSGPACK_DEFINE(from, to, removed)
};

/// One member's request that another be expelled.
struct Accusation {
  Rank by = 0;
  Rank against = 0;
  std::string cause = {};

  MSGPACK_DEFINE(by, against, cause)
};

/// A message of Paxos, about the successor of `view`.
struct Vote {
  enum Kind : std::uint8_t { kPrepare, kPromise, kAccept, kAccepted, kRefuse };

  std::uint8_t kind = kPrepare;
  ViewNumber view = 0;
  Ballot ballot = 0;
  ViewChange change = {};                    ///< The proposal; in a promise, the last accepted.
  Ballot accepted_in = 0;                    ///< In a promise: the ballot of `change`, or 0.
  std::vector<Accusation> accusations = {};  ///< In a promise.
  std::vector<Departure> ended = {};         ///< In a prepare: the members known to have ended.

  MSGPACK_DEFINE(kind, view, ballot, change, accepted_in, accusations, ended)
};

/// What one node sends to another. It arrives once, and in the order of sending.
struct Message {
  enum Kind : std::uint8_t {
    // For the state machine's user.
    kData,
    kQuestion,  ///< This and the next two carry the question's number.
    kAnswer,
    kError,
    // For the state machine itself.
    kEmpty,    ///< Is sent only to be acknowledged.
    kGoodbye,  ///< `number` is a Departure::Kind.
    kVote,
  };

  std::uint8_t kind = kData;
  std::uint64_t number = 0;
  std::string body = {};
  std::shared_ptr<Vote> vote = {};
  std::vector<std::string> earlier = {};  ///< Data batched with `body`, and due before it.

  MSGPACK_DEFINE(kind, number, body, vote, earlier)
};
using SharedMessage = std::shared_ptr<Message>;

/// The new views and ended members that every node passes on to all its neighbours.
struct Gossip {
  std::vector<ViewChange> changes = {};  ///< Oldest first.
  std::vector<Departure> ended = {};

  MSGPACK_DEFINE(changes, ended)
};

struct Recipient {
  Rank rank = 0;
  std::uint64_t sequence = 0;  ///< Counts the messages between this pair, in one direction.

  MSGPACK_DEFINE(rank, sequence)
};

/// What crosses one link.
struct Packet {
  enum Kind : std::uint8_t {
    // Forwarded from `origin` to each recipient.
    kMessage,
    kProbe,  ///< The origin has sent up to that sequence number, and asks for kAck or kGap.
    kAck,    ///< It has received up to that number.
    kGap,    ///< The same, and more should have come.
    kEnded,  ///< A neighbour sends this behind the last packets of an origin that has died.
    // For the neighbour.
    kPing,
    kPong,
    kGossip,
  };

  std::uint8_t kind = kMessage;
  Rank origin = 0;
  std::vector<Recipient> to = {};
  SharedMessage message = {};
  std::shared_ptr<Gossip> gossip = {};

  MSGPACK_DEFINE(kind, origin, to, message, gossip)
};

std::string encode(const std::vector<Packet>& packets);

/// Throws Error unless `bytes` are whole packets that name only ranks below `size`.
std::vector<Packet> decode_packets(std::string_view bytes, Rank size);

/// What a node is told by its state machine.
struct Event {
  enum class Kind : std::uint8_t {
    kMessage,
    kDeparture,  ///< Once for a rank, and no message from it follows.
    kExpulsion,  ///< This node was expelled, or found no majority. No event follows.
  };

  Kind kind;
  Rank from = 0;
  SharedMessage message = {};
  Departure departure = {};
};

/// What the state machine wants done. Its driver empties the lists.
struct Output {
  struct Transmission {
    Rank to;
    Packet packet;
  };

  std::vector<Transmission> packets;
  Ranks dials;  ///< Ranks to connect to, and to reconnect to while `Machine::wants` them.
  std::vector<Event> events;
};

}  // namespace farside::membership
