#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"
#include "membership/handshake.hpp"
#include "membership/link.hpp"

namespace farside::membership {

inline constexpr std::chrono::milliseconds kDefaultFailureTimeout = std::chrono::seconds(30);

/// What a node knows before it has met the others.
struct Invitation {
  std::string job;
  Rank rank = 0;
  Rank size = 1;
  std::string terms;  ///< All else that the nodes must agree on, in words.
  std::chrono::milliseconds timeout{};
  std::string card = {};  ///< What this node tells the others about itself: at most 256 bytes.
  std::string rendezvous = {};  ///< "host:port" of rank 0. Empty if all are on this machine.
  std::string secret = {};
  std::string address = {};  ///< An IP address or an interface to listen on. Empty to choose.
  std::chrono::milliseconds failure_timeout = kDefaultFailureTimeout;
  /// `farside run` started it, which starts no node twice. So a job that is still running at the
  /// rendezvous is the one before this.
  bool is_launched = false;
};

/// What a node has once its job has started.
struct Roster {
  Rank rank = 0;
  Rank size = 1;
  std::vector<std::string> cards = {};   ///< By rank.
  std::vector<std::string> places = {};  ///< By rank: where it listens, with spaces between.
  std::string address = "127.0.0.1";     ///< Where the others reach this node.
  std::chrono::milliseconds failure_timeout = kDefaultFailureTimeout;

  Credentials credentials = {};
  std::vector<Socket> listeners = {};
  /// Two for each neighbour: one on which this node writes, and one on which it reads.
  std::map<Rank, Link> outbound = {};
  std::map<Rank, Link> inbound = {};
};

/// A launcher's way to pass bytes among the nodes that it started.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Publishes `mine` and returns what every node published, by rank. All call it equally often.
  virtual std::vector<std::string> gather(std::string_view mine) = 0;

  /// The job's secret, or nothing. Every node asks once, if the invitation has none.
  virtual std::string secret() = 0;
};

/// Waits for all nodes, and connects to its neighbours: over TCP if the invitation has a
/// rendezvous, and else through sockets that have no file and that only this user may use. Nodes
/// may start in any order.
Roster meet(const Invitation& invitation);

/// The same, with a launcher in the place of the rendezvous.
Roster meet(const Invitation& invitation, Exchange& exchange);

}  // namespace farside::membership
