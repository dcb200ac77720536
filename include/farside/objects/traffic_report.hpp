#pragma once

#include <string>
#include <vector>

#include "farside/counters.hpp"
#include "farside/node.hpp"
#include "farside/objects/topology.hpp"

namespace farside {

/// The operations that one node has sent to `peer`.
struct PeerTraffic {
  Rank peer = 0;
  bool preferred = false;
  Counters counters = {};
};

/// Which nodes a node has addressed, and how well that follows a topology.
class TrafficReport {
 public:
  /// Counts what all of `node`'s threads have started so far, and not what others did to its
  /// memory. It sends nothing, and any thread may make one. Throws UsageError if `topology` is for
  /// another number of nodes.
  TrafficReport(const Node& node, const Topology& topology);

  /// Only what came after `earlier`. Throws UsageError unless that is an earlier report of the
  /// same node.
  [[nodiscard]] TrafficReport since(const TrafficReport& earlier) const;

  /// The nodes that were addressed, in ascending order: this one too, if it used loopback.
  [[nodiscard]] const std::vector<PeerTraffic>& peers() const { return peers_; }
  [[nodiscard]] Counters total() const;

  /// Of the operations to other nodes, the part that went to preferred ones; 1 if there were none.
  [[nodiscard]] double preferred_share() const;

  /// A summary, and a table with a line a peer.
  [[nodiscard]] std::string text() const;

 private:
  Rank rank_;
  std::vector<PeerTraffic> peers_;
};

}  // namespace farside
