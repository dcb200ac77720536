#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "farside/types.hpp"
#include "job/link.hpp"

namespace farside::job {

/// What a node knows before it has met the others.
struct Invitation {
  std::string job;
  Rank rank = 0;
  Rank size = 1;
  std::string terms;  ///< All else that the nodes must agree on, in words.
  std::chrono::milliseconds timeout{};
  std::string card;  ///< What this node tells the others about itself: at most 256 bytes.
};

/// A node's connections to the rest of its job.
struct Roster {
  Rank rank = 0;
  std::vector<Link> links;            ///< By rank; none to itself.
  std::vector<std::string> cards;     ///< By rank.
  std::string address = "127.0.0.1";  ///< Where the others reach this node.
};

/// Connects to every other node on this machine, through sockets that have no file and that only
/// this user's processes may use. Nodes may start in any order.
Roster meet(const Invitation& invitation);

}  // namespace farside::job
