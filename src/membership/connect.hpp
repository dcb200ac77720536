#pragma once

// The two ends of making a link: a Dialer calls, an Acceptor answers, and they shake hands.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "membership/handshake.hpp"
#include "membership/link.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// A connection whose other end has proved that it belongs to the job.
struct PeerLink {
  Identity peer;
  Link link;
};

/// Connects to one node. Tries its addresses in turn, round after round, until that node answers.
class Dialer {
 public:
  /// `addresses` has spaces between them. Names are looked up afresh in each round.
  Dialer(Rank callee, std::string addresses, const Credentials& credentials, Poller& poller,
         std::int64_t tag);

  /// Moves on to the next address if it is time to. Returns when to ask again.
  Clock::time_point advance();

  /// Acts on an event of the poller. Throws UsageError if the callee rejects this node.
  std::optional<PeerLink> receive();

  /// Drops the connection, to call again later. `error` is an errno value.
  void disconnect(int error);

  /// For how long every address has refused the connection.
  [[nodiscard]] Clock::duration refused_for() const;

  /// Whether every address that it has tried is a loopback address or a Unix socket.
  [[nodiscard]] bool is_private() const { return is_private_; }

  /// The connection, once the callee's kernel has accepted it; -1 until then.
  [[nodiscard]] int connection() const;

  /// Why the callee turns this node away for now, if it is still in an earlier job.
  [[nodiscard]] const std::optional<Rejection>& busy_reason() const { return busy_reason_; }

  /// What went wrong last, in words.
  [[nodiscard]] std::string last_error() const;

 private:
  void start_round();

  Rank callee_;
  std::string addresses_;
  const Credentials& credentials_;
  Poller& poller_;
  std::int64_t tag_;

  std::vector<Address> untried_;  ///< The rest of this round's addresses, in reverse.
  int rounds_ = 0;
  Clock::time_point due_ = {};
  Link link_;
  std::optional<CallerHandshake> handshake_;
  int error_ = 0;
  std::optional<Clock::time_point> refused_since_;
  bool is_private_ = true;
  std::optional<Rejection> busy_reason_;
};

/// Accepts connections and shakes hands on them. Until callers have proved that they belong, they
/// cost a bounded number of descriptors, bytes and seconds. It uses the poller's negative tags.
/// A flood of callers delays a job's start for as long as it fills the kernel's backlog.
class Acceptor {
 public:
  /// How many may be shaking hands at once, beyond the members that are expected.
  static constexpr std::size_t kMaxUnknownCallers = 128;

  /// The listeners must outlive it.
  Acceptor(const std::vector<Socket>& listeners, const Credentials& credentials, Poller& poller,
           AdmissionCheck admission);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  ~Acceptor();

  /// Acts on an event of the poller. Throws ResourceError if it has no descriptor for any caller.
  std::optional<PeerLink> receive(std::int64_t tag);

  /// How the last caller on a Unix socket differed from this node, if any has. Such a caller is the
  /// user's own process, so the difference is a mistake in starting the job.
  [[nodiscard]] const std::string& mismatch() const { return mismatch_; }

  /// Disconnects callers that take too long. Returns when to do so again.
  Clock::time_point drop_overdue();

 private:
  struct PendingCaller {
    Link link;
    CalleeHandshake handshake;
    Clock::time_point arrival;
  };
  /// By tag, so the oldest is first.
  using PendingCallers = std::map<std::int64_t, PendingCaller, std::greater<>>;

  void accept_all(const Socket& listener);
  void set_full(bool full);
  HandshakeStep answer(const PendingCaller& caller, std::string_view message) const;
  Link remove(PendingCallers::iterator caller);

  const std::vector<Socket>& listeners_;
  const Credentials& credentials_;
  Poller& poller_;
  AdmissionCheck admission_;
  PendingCallers callers_;
  std::int64_t last_tag_;
  bool full_ = true;
  Clock::time_point closed_until_ = {};  ///< When to accept again after EMFILE or ENFILE.
  std::string mismatch_;
};

}  // namespace farside::membership
