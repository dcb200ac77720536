#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "membership/greeting.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// Answers a listening socket. Whoever calls costs a bounded number of descriptors, bytes and
/// seconds until they have proved that they belong. It uses the poller's negative tags.
class Reception {
 public:
  /// How many may be shaking hands at once, beyond the members that are expected.
  static constexpr std::size_t kMaxStrangers = 128;

  Reception(base::Descriptor listener, const Credentials& credentials, Poller& poller,
            std::function<bool(Rank)> is_expected);

  [[nodiscard]] Address address() const { return Address::near_end(listener_.get()); }

  /// Acts on an event. Among one user's processes on one machine there are no strangers, so there
  /// a refusal throws UsageError here too.
  std::optional<Acquaintance> hear(std::int64_t tag);

  /// Hangs up on those who take too long. Returns when to do so again.
  Clock::time_point tidy();

 private:
  struct Visitor {
    Link link;
    Callee handshake;
    Clock::time_point arrival;
  };
  using Visitors = std::map<std::int64_t, Visitor, std::greater<>>;  ///< By tag: oldest first.

  void admit();
  Link dismiss(Visitors::iterator visitor);

  base::Descriptor listener_;
  const Credentials& credentials_;
  Poller& poller_;
  std::function<bool(Rank)> is_expected_;
  Visitors visitors_;
  std::int64_t last_tag_;
  bool full_ = false;
};

}  // namespace farside::membership
