#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "fabric/ofi/listener.hpp"
#include "fabric/ofi/ofi.hpp"
#include "fabric/ofi/session.hpp"

namespace farside::fabric::ofi {

using Clock = std::chrono::steady_clock;

/// Asks a peer to connect to `listener` and present `token`.
struct ConnectRequest {
  std::string listener;
  Token token;
};

/// Stands in for a NIC: it owns a node's listener, its sessions and the memory that they reach. It
/// has no thread; whoever holds its lock drives it. Calls need the lock, except where said.
///
/// Two nodes share one connection. The node that needs it first sends a `ConnectRequest` over the
/// control plane, and the other connects and presents the token. Nobody else is let in.
class Engine {
 public:
  /// What a round of `poll` found.
  enum class Arrivals : std::uint8_t { kNone, kAnswers, kRequests };

  Engine(Control& control, const Settings& settings);

  /// `lock` has priority over `try_lock`, which is for threads that only poll.
  void lock();
  bool try_lock() { return queued_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  /// Readable when there is work for `handle_events`, and for `poll`. They need no lock.
  [[nodiscard]] int event_descriptor() const { return listener_.descriptor(); }
  [[nodiscard]] int traffic_descriptor() const { return poller_.fd(); }
  [[nodiscard]] SegmentTable& segments() { return segments_; }

  // Connections.

  /// The session with `rank`, which may be still connecting, or broken. Call it without the lock.
  Session& session_with(Rank rank);
  /// Acts on the encoded `ConnectRequest` that `from` has sent.
  void on_connect_request(Rank from, std::string_view connect_request);
  /// Lets in the callers that have presented their tokens.
  void handle_events();
  void shut_out(Rank rank);

  // Traffic.

  /// Receives and answers what has come. It first reads from the peer that is likeliest to have
  /// sent something, which is quicker than asking the kernel who has.
  Arrivals poll();
  /// Makes `rank` the likeliest. Otherwise it is the peer that was heard from last.
  void expect(Rank rank);
  /// `poll` may stop the likeliest peer's messages from making `traffic_descriptor` readable, since
  /// that slows each of them. This undoes it.
  void watch_all();
  /// Leaves the session's open message to the next `send_held`.
  void hold(Rank rank);
  void send_held();
  [[nodiscard]] bool holds_anything() const { return !holding_.empty(); }

  // Failure.

  /// Closes the connections whose peers owe an answer and have been silent for too long. Time is
  /// counted in these calls, not by the clock, so a job that was suspended blames nobody.
  void check_peers();
  /// False if `check_peers` has nothing to do until a request is posted or a connection changes.
  [[nodiscard]] bool needs_checks() const;
  static constexpr std::chrono::milliseconds kCheckInterval{100};

  /// Tells the job of connections that broke a while ago. Call it without the lock, on a thread of
  /// the application.
  void report_losses();
  /// Throws PeerError for a broken session. Call it without the lock.
  [[noreturn]] void throw_lost(Rank rank);

 private:
  struct Peer {
    Peer(Rank peer, Engine& engine) : rank(peer), session(peer, engine.poller_, engine.segments_) {}

    Rank rank;
    Session session;
    std::optional<Token> token;  ///< Set while this node waits for it to connect.
    std::optional<ConnectRequest> connect_request;  ///< Set if this node is the one to connect.
    bool held = false;
    Sequence last_received = 0;           ///< `received()` at the last `check_peers`.
    std::chrono::milliseconds silent{0};  ///< How long it has owed an answer.
    std::chrono::milliseconds broken_for{0};
  };

  Peer& peer(Rank rank);
  Arrivals receive_from(Peer& other);
  void connect(Peer& other);
  void admit(Listener::Caller& caller);

  Control& control_;
  Rank self_;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  SegmentTable segments_;
  Listener listener_;
  base::Poller poller_;
  std::vector<std::unique_ptr<Peer>> by_rank_;
  std::vector<Peer*> peers_;
  Peer* likely_ = nullptr;
  int streak_ = 0;     ///< Reads from `likely_` since `watch_all`.
  int shortcuts_ = 0;  ///< Polls in a row that have read only from `likely_`.
  std::vector<Peer*> holding_;
  std::vector<Peer*> losses_;
  std::atomic<bool> has_losses_ = false;
};

}  // namespace farside::fabric::ofi
