#pragma once

// What the nodes of a running job say to each other.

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

/// Since the node started, less any time for which it did not run.
using Time = std::chrono::milliseconds;
inline constexpr Time kNever = Time::max();

/// Numbers an attempt to change the view. No two attempts in a job have the same.
using Ballot = std::uint64_t;
/// The ballot in which a view was first proposed; 0 for the first view.
using ViewNumber = std::uint64_t;

struct Departure {
  enum Kind : std::uint8_t { kLeft, kFailed, kExpelled };

  Rank rank = 0;
  std::uint8_t kind = kFailed;
  std::string cause = {};
  /// By its own last word, it cast no vote on what follows this view or any later one.
  ViewNumber abstains_from = std::numeric_limits<ViewNumber>::max();

  /// It ended without a last word.
  [[nodiscard]] bool is_sudden() const {
    return abstains_from == std::numeric_limits<ViewNumber>::max();
  }

  MSGPACK_DEFINE(rank, kind, cause, abstains_from)
};

/// The step from one view to the next.
struct Change {
  ViewNumber from = 0;
  ViewNumber to = 0;
  std::vector<Departure> removed = {};

  MSGPACK_DEFINE(from, to, removed)
};

/// A member's wish to have another expelled.
struct Accusation {
  Rank by = 0;
  Rank against = 0;
  std::string cause = {};

  MSGPACK_DEFINE(by, against, cause)
};

/// A message of Paxos, about what follows `view`.
struct Vote {
  enum Kind : std::uint8_t { kPrepare, kPromise, kAccept, kAccepted, kRefuse };

  std::uint8_t kind = kPrepare;
  ViewNumber view = 0;
  Ballot ballot = 0;
  Change change = {};                        ///< To be accepted; in a promise, accepted before.
  Ballot accepted_in = 0;                    ///< In a promise: when, or 0.
  std::vector<Accusation> accusations = {};  ///< In a promise.
  std::vector<Departure> ended = {};         ///< In a prepare: those whose votes it does without.

  MSGPACK_DEFINE(kind, view, ballot, change, accepted_in, accusations, ended)
};

/// Arrives once, and in the order of sending.
struct Message {
  enum Kind : std::uint8_t {
    // For the machine's user.
    kData,
    kQuestion,  ///< These three carry the question's number.
    kAnswer,
    kRefusal,
    // For the machine.
    kNothing,
    kGoodbye,  ///< `number` is a Departure::Kind.
    kVote,
  };

  std::uint8_t kind = kData;
  std::uint64_t number = 0;
  std::string body = {};
  std::shared_ptr<Vote> vote = {};
  std::vector<std::string> earlier = {};  ///< Data that was sent before, and waited for this.

  MSGPACK_DEFINE(kind, number, body, vote, earlier)
};
using SharedMessage = std::shared_ptr<Message>;

/// What every node passes on to all its neighbours.
struct News {
  std::vector<Change> changes = {};  ///< Oldest first.
  std::vector<Departure> ended = {};

  MSGPACK_DEFINE(changes, ended)
};

struct Recipient {
  Rank rank = 0;
  std::uint64_t sequence = 0;  ///< Counts the messages between this pair, in one direction.

  MSGPACK_DEFINE(rank, sequence)
};

/// Crosses one link.
struct Packet {
  enum Kind : std::uint8_t {
    // Forwarded from `origin` to each recipient.
    kMessage,
    kProbe,  ///< The origin has sent up to that sequence number, and asks for one of the next two.
    kAck,    ///< It has received up to that number.
    kGap,    ///< The same, and more should have come.
    kEnded,  ///< A neighbour sends this behind the last packets of an origin that has died.
    // For the neighbour.
    kPing,
    kPong,
    kNews,
  };

  std::uint8_t kind = kMessage;
  Rank origin = 0;
  std::vector<Recipient> to = {};
  SharedMessage message = {};
  std::shared_ptr<News> news = {};

  MSGPACK_DEFINE(kind, origin, to, message, news)
};

std::string encode(const std::vector<Packet>& packets);

/// Throws Error unless `bytes` are whole packets that name only ranks below `size`.
std::vector<Packet> decode_packets(std::string_view bytes, Rank size);

}  // namespace farside::membership
