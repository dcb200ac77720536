#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.hpp"
#include "farside/error.hpp"
#include "membership/connect.hpp"
#include "membership/rendezvous.hpp"

namespace farside::membership {

/// What two nodes say to each other while their job starts, once they have shaken hands.
struct StartupMessage {
  enum Kind : std::uint8_t {
    kAddress,  ///< To rank 0: where the sender listens.
    kTable,    ///< Down a tree of neighbours: the NodeTable.
    kTimeUp,   ///< To rank 0: the sender has waited `number` ms, and asks who is missing.
    kReady,    ///< To rank 0: the sender is linked to its neighbours. From rank 0: all are.
    kGaveUp,   ///< The job cannot start, because of rank `number` if that is one.
  };

  static StartupMessage parse(std::string_view bytes) {
    auto message = base::decode<StartupMessage>(bytes);
    if (message.kind > kGaveUp) throw Error("it sent a control message of an unknown kind");
    return message;
  }
  [[nodiscard]] std::string bytes() const { return base::encode(*this); }

  std::uint8_t kind = kAddress;
  std::int64_t number = 0;
  std::string body = {};

  MSGPACK_DEFINE(kind, number, body)
};

/// What rank 0 has collected from all the nodes, by rank.
struct NodeTable {
  static NodeTable parse(std::string_view bytes, Rank size) {
    auto table = base::decode<NodeTable>(bytes);
    if (std::ssize(table.addresses) == size && std::ssize(table.node_infos) == size) return table;
    throw Error("a control message is malformed: the table of nodes has another size");
  }
  [[nodiscard]] std::string bytes() const { return base::encode(*this); }

  std::vector<std::string> addresses;  ///< Where each listens, with spaces between.
  std::vector<std::string> node_infos;

  MSGPACK_DEFINE(addresses, node_infos)
};

/// One node's part in starting a job:
///  1. It checks in with rank 0, and says where it listens.
///  2. The table of those addresses comes down a tree of neighbours.
///  3. It calls its neighbours, and tells rank 0 when they and it are linked both ways.
///  4. Rank 0 says when all are, and the check-in links are closed.
/// Those links carry every failure until then, so all nodes name the same cause.
class Startup {
 public:
  struct Plan {
    Clock::time_point deadline;
    std::string rendezvous;                   ///< The addresses of rank 0.
    std::vector<std::string> addresses = {};  ///< By rank, if a launcher has supplied them.
    /// Neighbours call the first of these. If there are none, the node listens on the address from
    /// which it has reached rank 0.
    std::vector<Socket> listeners = {};
  };

  Startup(const JoinRequest& request, Plan plan);

  JoinResult run() &&;

 private:
  /// What a link is for. Its tag with the poller is `role * size + rank`.
  enum Role : std::uint8_t { kCheckIn, kOutbound, kInbound };

  /// The link between rank 0 and another node while the job starts.
  struct CheckIn {
    Link link;
    bool has_address = false;
    bool is_ready = false;
  };

  [[nodiscard]] std::int64_t tag(Role role, Rank rank) const { return role * me_.size + rank; }
  [[nodiscard]] std::string own_address() const;

  void dial(Role role, Rank rank, const std::string& addresses);
  void listen();
  [[nodiscard]] std::optional<Rejection> check_caller(const Identity& caller) const;
  Clock::time_point run_timers();
  Clock::time_point wait_for_earlier_job(const Dialer& dialer);
  void handle(Poller::Event event);
  void on_accepted(PeerLink caller);
  void on_checked_in(PeerLink rank_0);
  void on_linked(PeerLink neighbour);
  void read_check_in(Rank from);
  void read_parent(Rank from);
  void dispatch(Rank from, const StartupMessage& message);
  void adopt_table();
  void report_if_ready();
  void send(Link& link, std::int64_t its_tag, const StartupMessage& message);
  void send_to_check_ins(const StartupMessage& message);
  [[noreturn]] void time_out(std::int64_t after_ms);
  [[noreturn]] void give_up(Rank culprit, const std::string& cause);

  const JoinRequest& me_;
  Plan plan_;
  JoinResult joined_;
  Ranks neighbours_;
  Poller poller_;
  std::optional<Acceptor> acceptor_;
  std::map<std::int64_t, Dialer> dialers_;  ///< By tag.
  std::map<Rank, CheckIn> check_ins_;  ///< On rank 0 everybody's; elsewhere the one with rank 0.
  NodeTable table_;

  /// On rank 0: how many other nodes have sent their address, and how many are ready.
  Rank addresses_known_ = 0;
  Rank ready_ = 0;

  std::optional<Clock::time_point> busy_since_;
  bool has_printed_wait_ = false;
  bool has_table_ = false;
  bool is_ready_ = false;
  bool has_started_ = false;
  bool has_asked_who_is_missing_ = false;
  bool has_given_up_ = false;
};

}  // namespace farside::membership
