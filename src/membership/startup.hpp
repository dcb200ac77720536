#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "membership/call.hpp"
#include "membership/frame.hpp"
#include "membership/reception.hpp"
#include "membership/rendezvous.hpp"

namespace farside::membership {

/// Where a node stands before the meeting.
struct Venue {
  Clock::time_point deadline;
  /// Without one, the node listens on the address from which it has reached rank 0.
  base::Descriptor listener = {};
  /// Only rank 0's row, unless a launcher has supplied them all.
  Table table = {};
};

/// One node's part in linking every pair of nodes:
///  1. It calls rank 0, and says where it listens.
///  2. The table of those places comes down a binary tree, so that nobody sends it more than twice.
///  3. It calls the ranks above it.
///  4. With all its links made it stops listening, says so, and waits until all have said so.
/// A node that gives up tells those it has met why, and they pass it on.
class Meeting {
 public:
  Meeting(const Invitation& invitation, Venue venue);

  Roster hold() &&;

 private:
  struct Member {
    Link link;
    std::string card;
    bool knows_me = false;  ///< A caller ends the handshake last, so only its next word shows this.
    bool ready = false;     ///< What it sends from then on is for the mesh.
  };

  /// Hung up, perhaps before it could tell this node of another's failure.
  struct Suspect {
    Rank rank = 0;
    Clock::time_point blamed_at;
  };

  Member& member(Rank rank) { return members_[static_cast<std::size_t>(rank)]; }
  std::string& row(Rank rank) { return table_[static_cast<std::size_t>(rank)]; }

  /// Once both ends are ready, unless a suspect means that the job will never start.
  [[nodiscard]] bool is_for_the_mesh(const Member& other) const {
    return other.ready && is_ready_ && !suspect_;
  }

  void listen(base::Descriptor listener);
  Clock::time_point keep_time();
  void handle(Poller::Event event);
  void welcome(Acquaintance acquaintance);
  void hear(Rank from);
  void on_hang_up(Rank from);
  void dispatch(Rank from, const Frame& frame);
  void adopt_table();
  void pass_table_to(Rank rank);
  void send(Rank to, const Frame& frame);
  void tell_all(const Frame& frame);
  [[noreturn]] void time_out(std::uint64_t after_ms);
  [[noreturn]] void give_up(Rank culprit, const std::string& cause);
  Roster roster();

  const Invitation& me_;
  Credentials credentials_;
  Clock::time_point deadline_;
  Poller poller_;
  std::optional<Reception> reception_;
  std::map<Rank, Call> calls_;
  std::vector<Member> members_;
  std::optional<Suspect> suspect_;  ///< The first.

  Table table_;
  bool launched_;  ///< Everybody has had the table from the start.
  bool has_table_ = false;
  bool is_ready_ = false;
  bool asked_who_is_missing_ = false;
  bool gave_up_ = false;
  /// Counts of other nodes.
  Rank linked_ = 0;
  Rank placed_ = 0;
  Rank ready_ = 0;
};

}  // namespace farside::membership
