#pragma once

#include <optional>
#include <string>
#include <vector>

#include "membership/greeting.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// Reaches one node: tries its addresses in turn, round after round, until one answers as that
/// node. Its tag with the poller is the callee's rank.
class Call {
 public:
  /// `places` has spaces between them. Names are looked up afresh in each round.
  Call(Rank callee, std::string places, const Credentials& credentials, Poller& poller);

  /// Moves on to the next address if it is time to. Returns when to ask again.
  Clock::time_point pursue();

  /// Acts on an event. Throws UsageError if the callee refuses.
  std::optional<Acquaintance> hear();

  /// For how long every address has said that nobody listens there.
  [[nodiscard]] Clock::duration unattended_for() const;

  /// What went wrong last, in words.
  [[nodiscard]] std::string trouble() const;

 private:
  void start_round();
  void hang_up(int error);

  Rank callee_;
  std::string places_;
  const Credentials& credentials_;
  Poller& poller_;

  std::vector<Address> untried_;  ///< In this round, last first.
  int rounds_ = 0;
  Clock::time_point due_ = {};
  Link link_;
  std::optional<Caller> handshake_;
  int error_ = 0;
  std::optional<Clock::time_point> unattended_since_;
};

}  // namespace farside::membership
