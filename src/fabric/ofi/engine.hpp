#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "fabric/ofi/ofi.hpp"
#include "fabric/ofi/session.hpp"

namespace farside::fabric::ofi {

using Clock = std::chrono::steady_clock;

/// Asks a peer to connect to `listener` and present `token`.
struct ConnectRequest {
  std::string listener;
  Token token;
};

/// Stands in for a NIC: it owns a node's provider, its sessions and the memory that they reach. It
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

  [[nodiscard]] Provider& provider() { return provider_; }
  [[nodiscard]] SegmentTable& segments() { return segments_; }

  // Connections.

  /// The session with `rank`, which may be still connecting, or broken. Call it without the lock.
  Session& session_with(Rank rank);
  /// Acts on the encoded `ConnectRequest` that `from` has sent.
  void on_connect_request(Rank from, std::string_view connect_request);
  void handle_events();
  void shut_out(Rank rank);

  // Traffic.

  /// Receives and answers whatever has come.
  Arrivals poll();
  /// True if nothing awaits a `poll`, and the completion descriptor will tell when something does.
  bool may_sleep();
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
    Peer(Rank peer, Engine& engine)
        : rank(peer), session(peer, engine.provider_, engine.segments_) {}

    Rank rank;
    Session session;
    std::optional<Token> token;  ///< Set while this node waits for it to connect.
    std::optional<ConnectRequest> connect_request;  ///< Set until this node has connected to it.
    bool held = false;
    Sequence last_received = 0;           ///< `received()` at the last `check_peers`.
    std::chrono::milliseconds silent{0};  ///< How long it has owed an answer.
    std::chrono::milliseconds broken_for{0};
  };

  Peer& peer(Rank rank);
  Arrivals receive_from(Peer& other);
  void connect(Peer& other);
  void accept_or_reject(Provider::Event& incoming);

  Control& control_;
  Rank self_;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  SegmentTable segments_;
  Provider provider_;
  std::vector<std::unique_ptr<Peer>> by_rank_;
  std::vector<Peer*> peers_;
  std::vector<Peer*> holding_;
  std::vector<Peer*> losses_;
  std::atomic<bool> has_losses_ = false;
};

}  // namespace farside::fabric::ofi
