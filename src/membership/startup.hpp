#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "membership/call.hpp"
#include "membership/frame.hpp"
#include "membership/reception.hpp"
#include "membership/rendezvous.hpp"

namespace farside::membership {

/// One node's part in starting a job:
///  1. It checks in with rank 0, and says where it listens.
///  2. The table of those places comes down a tree of neighbours.
///  3. It calls its neighbours, and tells rank 0 when they and it are linked both ways.
///  4. Rank 0 says when all are, and the check-in links are closed.
/// Those links carry every failure until then, so all nodes name the same cause.
class Startup {
 public:
  struct Plan {
    Clock::time_point deadline;
    std::string rendezvous;                ///< The places of rank 0.
    std::vector<std::string> places = {};  ///< Everybody's, if a launcher has supplied them.
    /// The first is for its neighbours. With none, the node listens on the address from which it
    /// has reached rank 0.
    std::vector<Socket> listeners = {};
  };

  Startup(const Invitation& invitation, Plan plan);

  Roster run() &&;

 private:
  /// A tag with the poller is a rank plus so many times the job's size.
  enum Role : std::uint8_t { kCheckIn, kOutbound, kInbound };

  struct CheckIn {
    Link link;
    bool is_placed = false;
    bool is_ready = false;
  };

  [[nodiscard]] std::int64_t tag(Role role, Rank rank) const { return role * me_.size + rank; }
  [[nodiscard]] std::string own_place() const;

  void listen();
  [[nodiscard]] std::optional<Objection> judge(const Introduction& caller) const;
  Clock::time_point keep_time();
  Clock::time_point mind_earlier_job(const Call& call);
  void handle(Poller::Event event);
  void on_accepted(Acquaintance caller);
  void on_checked_in(Acquaintance rank_0);
  void on_linked(Acquaintance neighbour);
  void hear_check_in(Rank from);
  void hear_parent(Rank from);
  void dispatch(Rank from, const Frame& frame);
  void adopt_table();
  void report_if_ready();
  void send(Link& link, std::int64_t its_tag, const Frame& frame);
  void tell_all(const Frame& frame);
  [[noreturn]] void time_out(std::int64_t after_ms);
  [[noreturn]] void give_up(Rank culprit, const std::string& cause);

  const Invitation& me_;
  Plan plan_;
  Roster roster_;
  Ranks neighbours_;
  Poller poller_;
  std::optional<Reception> reception_;
  std::map<std::int64_t, Call> calls_;  ///< By tag.
  std::map<Rank, CheckIn> check_ins_;   ///< On rank 0 everybody's; elsewhere the one with rank 0.
  Table table_;

  /// Counts of other nodes, on rank 0.
  Rank placed_ = 0;
  Rank ready_ = 0;

  std::optional<Clock::time_point> postponed_since_;
  bool has_told_of_postponement_ = false;
  bool has_table_ = false;
  bool is_ready_ = false;
  bool has_started_ = false;
  bool has_asked_who_is_missing_ = false;
  bool has_given_up_ = false;
};

}  // namespace farside::membership
