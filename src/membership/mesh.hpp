#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "membership/frame.hpp"
#include "membership/pulse.hpp"
#include "membership/rendezvous.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

/// A job's control plane: ordered messages between any two nodes, and news of failures. Its thread
/// is off the data path, and answers while the application is busy or finished. Thread-safe.
class Mesh {
 public:
  /// Called on the control thread, so none of these may wait for a peer.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_message(Rank from, std::string_view message) = 0;
    virtual std::string on_question(Rank from, std::string_view question) = 0;
    /// A peer has left or failed.
    virtual void on_departure() = 0;
    /// The job has expelled this node. Every peer fails next.
    virtual void on_expelled(std::string_view /*cause*/) {}
  };

  explicit Mesh(Roster roster);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  [[nodiscard]] Rank rank() const { return rank_; }
  [[nodiscard]] Rank size() const { return static_cast<Rank>(peers_.size()); }
  [[nodiscard]] const std::string& address() const { return address_; }

  /// Starts the control thread. `listener` must live until `stop`.
  void start(Listener& listener);

  /// Sends what is still queued, for at most 5 s, and ends the control thread.
  void stop() noexcept;

  /// Never blocks. A message to a node that has gone is dropped.
  void send(Rank to, std::string_view message);

  /// Returns the answer of `to`'s listener, which may be this node's, or throws its error. Throws
  /// PeerError if `to` goes first, or takes over five minutes.
  std::string ask(Rank to, std::string_view question);

  /// Tells every peer that this node is leaving in good order, or has failed. Without either, they
  /// take its end for a crash.
  void say_goodbye();
  void say_failed(std::string_view cause);

  /// Declares `rank` failed, tells it and everyone else, and hears no more from it. For `rank`, all
  /// the others have then failed. Calls `on_departure` on this thread.
  void expel(Rank rank, std::string_view cause);

  /// The same for a connection that broke, where `rank` may be saying as much of this node. It has
  /// failed here at once, but the others hear a moment later, so that the job loses only one.
  void lose(Rank rank, std::string_view cause);

  /// False while a node on another machine sends no heartbeats, as when it is stopped.
  [[nodiscard]] bool is_running(Rank rank) const { return peer(rank).quiet_ticks < kQuietTicks; }

  [[nodiscard]] bool has_failed(Rank rank) const;
  /// In ascending order.
  [[nodiscard]] std::vector<Rank> failed() const;
  /// Why `rank` has gone. Empty while it is present.
  [[nodiscard]] std::string cause(Rank rank) const;

  /// Throws PeerError if that peer has failed.
  void check(Rank rank) const;

 private:
  static constexpr int kTicksPerTimeout = 16;
  static constexpr int kQuietTicks = 3;

  enum class State : std::uint8_t { kPresent, kLeft, kFailed };

  struct Peer {
    std::mutex sending;
    Link link;
    std::atomic<State> state = State::kPresent;
    std::string cause;    ///< Written once, before `state`.
    bool remote = false;  ///< On another machine, so that it can be cut off.
    Pulse pulse;
    std::atomic<int> quiet_ticks = 0;         ///< Since it last spoke, up to `kQuietTicks`.
    std::atomic<int> ticks_to_expulsion = 0;  ///< After `lose`.
    std::atomic<bool> shunned = false;        ///< Expelled: what it says is ignored.
  };

  struct Answer {
    bool refused = false;
    std::string text;
  };

  Peer& peer(Rank rank) { return peers_[static_cast<std::size_t>(rank)]; }
  const Peer& peer(Rank rank) const { return peers_[static_cast<std::size_t>(rank)]; }
  void transmit(Rank to, const Frame& frame);
  void serve();
  void hear(Rank from);
  void dispatch(Rank from, const Frame& frame);

  void tick();
  void tell_of_expulsion(Rank to, Rank rank, std::string_view cause);
  void hear_of_expulsion(Rank from, Rank rank, std::string_view cause);
  void shut_out(Rank rank, std::string_view cause);
  void depart(Rank rank, State state, std::string_view cause);

  Rank rank_;
  std::string address_;
  std::vector<Peer> peers_;
  std::atomic<bool> expelled_ = false;
  std::chrono::milliseconds tick_;
  std::atomic<Listener*> listener_ = nullptr;
  Poller poller_;  ///< Tags are ranks. This node's own stands for the signal to stop.
  base::Descriptor stop_signal_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable answered_;
  std::uint64_t questions_ = 0;
  std::map<std::uint64_t, Answer> answers_;
};

}  // namespace farside::membership
