#pragma once

#include <vector>

#include "membership/protocol/view.hpp"

namespace farside::membership {

/// A node's links, and the choice among them. A packet goes to the neighbour that is nearest to its
/// recipient on the ring, so its hops grow as log N. Neighbours that are stopped or cut off
/// are passed over. If that leaves none that is nearer, the recipient gets a link of its own.
class Router {
 public:
  struct LinkState {
    Rank rank = 0;
    bool is_up = false;
    bool has_answered = false;      ///< A packet has come from it.
    bool is_broken = false;         ///< It was up both ways, and is down now.
    Time silent_since = kNever;     ///< Its machine does not answer.
    Time awaited_since = kNever;    ///< Its process has yet to answer a call or a ping.
    std::vector<Packet> held = {};  ///< Packets that wait until it is up.
  };

  /// `now` is read at each call. A neighbour that keeps it waiting for `stall` is passed over.
  Router(Rank me, const View& view, const Time& now, Time stall, Output& output);

  [[nodiscard]] const std::vector<LinkState>& links() const { return links_; }
  [[nodiscard]] const LinkState* find(Rank rank) const;

  /// Does nothing if there is a link already.
  void open(Rank rank);
  void forget(Rank rank);
  /// Opens the links that the view calls for. Drops those to removed ranks that never answered.
  void open_to_neighbours();

  /// Sends `first_packet`, and then what was held. False if the link is no longer wanted.
  bool on_connected(Rank rank, Packet first_packet);
  void on_disconnected(Rank rank);
  void on_silence(Rank rank, Time silence);
  void on_heard(Rank rank);

  /// Sends the packet towards each of its recipients that is living.
  void route(Packet packet);
  /// Sends on the link to `rank`, if there is one.
  void send_to(Rank rank, Packet packet);
  /// Sends on every link that is up. The others catch up from their first packet.
  void send_to_all(const Packet& packet);

 private:
  LinkState* find(Rank rank);
  [[nodiscard]] bool is_stalled(const LinkState& link) const;
  std::size_t next_hop(Rank recipient);
  void transmit(LinkState& link, Packet packet);

  Rank me_;
  const View& view_;
  const Time& now_;
  Time stall_;
  Output& output_;
  std::vector<LinkState> links_;
  std::vector<std::vector<Recipient>> shares_;  ///< Scratch: a packet's recipients, by link.
};

}  // namespace farside::membership
