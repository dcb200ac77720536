#pragma once

#include <optional>
#include <string>
#include <vector>

#include "membership/greeting.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// Reaches one node: tries its addresses in turn, round after round, until one answers as that
/// node.
class Call {
 public:
  /// `places` has spaces between them. Names are looked up afresh in each round.
  Call(Rank callee, std::string places, const Credentials& credentials, Poller& poller,
       std::int64_t tag);

  /// Moves on to the next address if it is time to. Returns when to ask again.
  Clock::time_point pursue();

  /// Acts on an event. Throws UsageError if the callee refuses.
  std::optional<Acquaintance> hear();

  /// Drops the connection, to call again later. `error` is an errno value.
  void hang_up(int error);

  /// For how long every address has said that nobody listens there.
  [[nodiscard]] Clock::duration unattended_for() const;

  /// Whether all the addresses that it has tried are of this machine.
  [[nodiscard]] bool is_private() const { return is_private_; }

  /// The connection, once the callee's kernel has accepted it; -1 until then.
  [[nodiscard]] int connection() const;

  /// What the callee has been saying, if it is in an earlier job and may come to this one.
  [[nodiscard]] const std::optional<Objection>& postponement() const { return postponement_; }

  /// What went wrong last, in words.
  [[nodiscard]] std::string trouble() const;

 private:
  void start_round();

  Rank callee_;
  std::string places_;
  const Credentials& credentials_;
  Poller& poller_;
  std::int64_t tag_;

  std::vector<Address> untried_;  ///< In this round, last first.
  int rounds_ = 0;
  Clock::time_point due_ = {};
  Link link_;
  std::optional<Caller> handshake_;
  int error_ = 0;
  std::optional<Clock::time_point> unattended_since_;
  bool is_private_ = true;
  std::optional<Objection> postponement_;
};

}  // namespace farside::membership
