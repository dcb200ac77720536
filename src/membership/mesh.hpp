#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "membership/rendezvous.hpp"
#include "membership/sockets.hpp"

namespace farside::membership {

class Transport;
struct Event;

/// A job's control plane: reliable, ordered messages between any two nodes, and news of who has
/// gone. Its thread is off the data path, and answers while the application is busy or finished.
/// Thread-safe.
class Mesh {
 public:
  /// Called on the control thread, so none of these may wait for a peer.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_message(Rank from, std::string_view message) = 0;
    virtual std::string on_question(Rank from, std::string_view question) = 0;
    /// `rank` has left or failed. No message from it follows.
    virtual void on_departure(Rank rank) = 0;
    /// The job goes on without this node, or this node has no majority. Every peer fails next.
    virtual void on_expelled(std::string_view /*cause*/) {}
  };

  /// Starts the control thread, which forwards and votes from now on.
  explicit Mesh(JoinResult joined);
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  ~Mesh();

  [[nodiscard]] Rank rank() const { return rank_; }
  [[nodiscard]] Rank size() const { return static_cast<Rank>(peers_.size()); }
  [[nodiscard]] const std::string& address() const { return address_; }

  /// `listener` hears all that has happened so far, and must live until `stop`.
  void start(Listener& listener);

  /// Waits until the peers have been told that this node goes, and ends the control thread. After a
  /// goodbye, that may mean waiting for a peer that is stopped; otherwise it takes 10 s at most.
  void stop() noexcept;

  /// Never blocks. A message to this node, or to one that has gone, is dropped.
  void send(Rank to, std::string_view message) { multicast({&to, 1}, message); }
  /// The same for several ranks, in order with single messages. It crosses no link twice.
  void multicast(std::span<const Rank> to, std::string_view message);
  void broadcast(std::string_view message);
  /// A multicast that may wait a few milliseconds, to travel with the next one to the same ranks.
  void multicast_soon(std::span<const Rank> to, std::string_view message);
  [[nodiscard]] Ranks all_ranks() const;

  /// Returns the answer of `to`'s listener, which may be this node's, or throws its error. Throws
  /// PeerError if `to` goes first, or takes over five minutes.
  std::string ask(Rank to, std::string_view question);

  /// Tells every peer that this node is leaving in good order, or has failed. It sends no more.
  void say_goodbye();
  void say_failed(std::string_view cause);

  /// Asks the job for a view without `rank`. Within twice the failure time-out, `rank` has gone or
  /// this node has been expelled.
  void evict(Rank rank, std::string_view cause);

  /// The same for a data connection that broke. `rank` may have died, or may suspect this node too,
  /// so the request waits a moment and the job loses only one of the two.
  void suspect(Rank rank, std::string_view cause);

  /// Returns true once `rank` has gone or this node has, and false at `deadline`. Not for the
  /// control thread.
  bool await_departure(Rank rank, Clock::time_point deadline = Clock::time_point::max());

  /// False while `rank` takes long to answer, as when it is stopped. Meant to be polled.
  [[nodiscard]] bool is_running(Rank rank) const;

  [[nodiscard]] bool has_failed(Rank rank) const { return peer(rank).state == State::kFailed; }
  /// True from before anything tells of the first failure.
  [[nodiscard]] bool has_any_failed() const { return has_any_failed_; }
  /// In ascending order.
  [[nodiscard]] std::vector<Rank> failed() const;
  /// Why `rank` has gone. Empty while it is present.
  [[nodiscard]] std::string cause(Rank rank) const;

  /// Throws PeerError if that peer has failed.
  void check(Rank rank) const;

 private:
  enum class State : std::uint8_t { kPresent, kLeft, kFailed };

  /// What the state machine has reported of a rank, for threads to read without a lock.
  struct Peer {
    std::atomic<State> state = State::kPresent;
    std::string cause;  ///< Written once, before `state`.
  };

  struct Answer {
    bool is_error = false;
    std::string text;
  };

  Peer& peer(Rank rank) { return peers_[static_cast<std::size_t>(rank)]; }
  const Peer& peer(Rank rank) const { return peers_[static_cast<std::size_t>(rank)]; }

  /// Gives the state machine an input, unless this node is alone or has left the job.
  template <class Input>
  void feed(Input input) const;
  [[nodiscard]] Rejection reject_newcomer(const Identity& caller) const;
  void serve() noexcept;
  void serve_until_drained();
  void dispatch(const Event& event);
  void answer(Rank from, std::uint64_t number, std::string_view question);
  void on_expelled(std::string_view cause);
  void publish(Rank rank, State state, std::string_view cause);

  Rank rank_;
  std::string address_;
  std::vector<Peer> peers_;
  std::atomic<bool> has_any_failed_ = false;
  std::atomic<Listener*> listener_ = nullptr;
  Poller poller_;
  base::Descriptor wake_up_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Transport> transport_;  ///< Null once this node has gone, or if it is alone.
  Clock::time_point sleeps_until_ = {};   ///< When the control thread is due to wake.
  bool is_stopping_ = false;
  std::uint64_t questions_ = 0;
  std::map<std::uint64_t, Answer> answers_;

  std::thread thread_;
};

}  // namespace farside::membership
