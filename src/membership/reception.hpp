#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "membership/greeting.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// Answers listening sockets. Whoever calls costs a bounded number of descriptors, bytes and
/// seconds until they have proved that they belong. It uses the poller's negative tags.
class Reception {
 public:
  /// How many may be shaking hands at once, beyond the members that are expected.
  static constexpr std::size_t kMaxStrangers = 128;

  /// The listeners must outlive it.
  Reception(const std::vector<Socket>& listeners, const Credentials& credentials, Poller& poller,
            Admission admission);
  Reception(const Reception&) = delete;
  Reception& operator=(const Reception&) = delete;
  ~Reception();

  /// Acts on an event. Throws ResourceError if it has no descriptor for any caller.
  std::optional<Acquaintance> hear(std::int64_t tag);

  /// How the last caller on a Unix socket differed from this node, if any has. Such a caller is the
  /// user's own process, and no stranger.
  [[nodiscard]] const std::string& mismatch() const { return mismatch_; }

  /// Hangs up on those who take too long. Returns when to do so again.
  Clock::time_point tidy();

 private:
  struct Visitor {
    Link link;
    Callee handshake;
    Clock::time_point arrival;
  };
  using Visitors = std::map<std::int64_t, Visitor, std::greater<>>;  ///< By tag: oldest first.

  void admit(const Socket& listener);
  void set_full(bool full);
  Step answer(const Visitor& visitor, std::string_view message) const;
  Link dismiss(Visitors::iterator visitor);

  const std::vector<Socket>& listeners_;
  const Credentials& credentials_;
  Poller& poller_;
  Admission admission_;
  Visitors visitors_;
  std::int64_t last_tag_;
  bool full_ = true;
  Clock::time_point closed_until_ = {};  ///< For want of descriptors.
  std::string mismatch_;
};

}  // namespace farside::membership
