#pragma once

// Joining a job: how a node finds the others, and the connections that result.

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"
#include "membership/handshake.hpp"
#include "membership/link.hpp"

namespace farside::membership {

inline constexpr std::chrono::milliseconds kDefaultFailureTimeout = std::chrono::seconds(30);

/// What a node knows before it has found the others.
struct JoinRequest {
  std::string job;
  Rank rank = 0;
  Rank size = 1;
  std::string settings;  ///< All else that the nodes must agree on, in words.
  std::chrono::milliseconds timeout{};
  std::string node_info = {};   ///< Passed on to every other node: at most 256 bytes.
  std::string rendezvous = {};  ///< "host:port" of rank 0. Empty if all are on this machine.
  std::string secret = {};
  std::string address = {};  ///< An IP address or an interface to listen on. Empty to choose.
  std::chrono::milliseconds failure_timeout = kDefaultFailureTimeout;
  /// Whether `farside run` started the node. It starts no rank twice, so a job that is still
  /// running at the rendezvous is the program's previous one.
  bool is_launched = false;
};

/// What a node has once its job has started.
struct JoinResult {
  Rank rank = 0;
  Rank size = 1;
  std::vector<std::string> node_infos = {};  ///< By rank.
  std::vector<std::string> addresses = {};   ///< By rank: where it listens, with spaces between.
  std::string address = "127.0.0.1";         ///< Where the others reach this node.
  std::chrono::milliseconds failure_timeout = kDefaultFailureTimeout;

  Credentials credentials = {};
  std::vector<Socket> listeners = {};
  /// Two for each neighbour: one on which this node writes, and one on which it reads.
  std::map<Rank, Link> outbound = {};
  std::map<Rank, Link> inbound = {};
};

/// A launcher's way to pass bytes among the nodes that it started: publishes its argument, and
/// returns what every node published, by rank. All nodes call it equally often.
using AllGather = std::function<std::vector<std::string>(std::string_view)>;

/// Waits for all nodes, which may start in any order, and connects to its neighbours: over TCP if
/// the request has a rendezvous, and else through abstract Unix sockets that only this user may
/// use.
JoinResult join(const JoinRequest& request);

/// The same, with a launcher in the place of the rendezvous.
JoinResult join(const JoinRequest& request, const AllGather& gather);

}  // namespace farside::membership
