#pragma once

#include <vector>

#include "membership/protocol/output.hpp"
#include "membership/protocol/view.hpp"

namespace farside::membership {

/// A node's links, and the choice among them. A packet goes to the neighbour that is nearest to its
/// recipient on the ring, so its hops grow as log N. Neighbours that are stopped or cut off
/// are passed over. If that leaves none that is nearer, the recipient gets a link of its own.
class Router {
 public:
  struct Link {
    Rank rank = 0;
    bool is_up = false;
    bool has_answered = false;      ///< On its own link to this node.
    bool is_broken = false;         ///< It was up both ways.
    Time silent_since = kNever;     ///< Its host does not answer.
    Time awaited_since = kNever;    ///< Its process has yet to answer a call or a ping.
    std::vector<Packet> held = {};  ///< Until it is up.
  };

  /// `now` is read at each call. A neighbour that keeps it waiting for `stall` is passed over.
  Router(Rank me, const View& view, const Time& now, Time stall, Output& output);

  [[nodiscard]] const std::vector<Link>& links() const { return links_; }
  [[nodiscard]] const Link* find(Rank rank) const;

  /// Does nothing if there is a link already.
  void open(Rank rank);
  void forget(Rank rank);
  /// Also stops calling those that were removed before they ever answered.
  void open_to_neighbours();

  /// Sends `greeting`, and then what was held. False if the link is no longer wanted.
  bool on_connected(Rank rank, Packet greeting);
  void on_disconnected(Rank rank);
  void on_silence(Rank rank, Time silence);
  void on_heard(Rank rank);

  /// Towards each of its recipients that is living.
  void route(Packet packet);
  /// Only on links that are up: a greeting tells the others.
  void tell(Rank rank, Packet packet);
  void tell_all(const Packet& packet);

 private:
  Link* find(Rank rank);
  [[nodiscard]] bool is_stalled(const Link& link) const;
  std::size_t next_hop(Rank recipient);
  void transmit(Link& link, Packet packet);

  Rank me_;
  const View& view_;
  const Time& now_;
  Time stall_;
  Output& output_;
  std::vector<Link> links_;
  std::vector<std::vector<Recipient>> shares_;  ///< Of a packet's recipients, by link.
};

}  // namespace farside::membership
