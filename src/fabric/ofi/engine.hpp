#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.hpp"
#include "fabric/ofi/link.hpp"
#include "fabric/ofi/settings.hpp"

namespace farside::fabric::ofi {

using Clock = std::chrono::steady_clock;

/// Where to dial, and what to show there.
struct Invitation {
  std::string listener;
  Pass pass;
};

/// What stands in for a NIC: a node's port, its links and the memory that they reach. It has no
/// thread; whoever holds its lock drives it. Calls need the lock, except where said.
class Engine {
 public:
  /// What a round of `poll` found.
  enum class Traffic : std::uint8_t { kNone, kAnswers, kRequests };

  Engine(Control& control, const Settings& settings);

  /// A thread that has work of its own comes before those that only poll, which use `try_lock`.
  void lock();
  bool try_lock() { return queued_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

  [[nodiscard]] Port& port() { return port_; }
  [[nodiscard]] Segments& segments() { return segments_; }

  // Connections.

  /// The link to `rank`, which may be still connecting, or broken. Call it without the lock.
  Link& reach(Rank rank);
  /// Takes up the invitation that `from` sent in its `reach`.
  void accept_invitation(Rank from, std::string_view invitation);
  void handle_events();
  void shut_out(Rank rank);

  // Traffic.

  /// Receives and answers whatever has come.
  Traffic poll();
  /// True if nothing awaits a `poll`, and the port's completion descriptor will tell when it does.
  bool may_sleep();
  /// Leaves the link's draft to the next `send_held`.
  void hold(Rank rank);
  void send_held();
  [[nodiscard]] bool holds_anything() const { return !holding_.empty(); }

  // Failure.

  /// Breaks the links whose peers owe an answer and have been silent for too long. Time counts
  /// only by these calls, so a job that was suspended blames nobody.
  void patrol();
  static constexpr std::chrono::milliseconds kPatrolInterval{100};

  /// Tells the job of links that broke a while ago. Call it without the lock, on a thread of the
  /// application.
  void report_losses();
  /// Throws PeerError for a broken link. Call it without the lock.
  [[noreturn]] void throw_lost(Rank rank);

 private:
  struct Peer {
    Peer(Rank peer, Engine& engine) : rank(peer), link(peer, engine.port_, engine.segments_) {}

    Rank rank;
    Link link;
    std::optional<Pass> pass;              ///< While its call is awaited.
    std::optional<Invitation> invitation;  ///< Until this node has got through to it.
    bool held = false;
    Sequence heard = 0;                   ///< Messages, as of the last patrol.
    std::chrono::milliseconds silent{0};  ///< While it owed an answer.
    std::chrono::milliseconds broken_for{0};
  };

  Peer& peer(Rank rank);
  Traffic hear(Peer& other);
  void dial(Peer& other);
  void admit(Port::Event& knock);

  Control& control_;
  Rank self_;
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::atomic<int> queued_ = 0;
  Segments segments_;
  Port port_;
  std::vector<std::unique_ptr<Peer>> by_rank_;
  std::vector<Peer*> peers_;
  std::vector<Peer*> holding_;
  std::vector<Peer*> losses_;
  std::atomic<bool> has_losses_ = false;
};

}  // namespace farside::fabric::ofi
