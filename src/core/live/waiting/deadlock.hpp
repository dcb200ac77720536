#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/live/directory.hpp"
#include "core/live/thread_table.hpp"
#include "core/live/waiting/wait_reporter.hpp"
#include "farside/detail/lock_holders.hpp"

namespace farside::core {

/// Finds that no thread of the job can ever go on. Thread-safe, and it never waits for a peer.
///
/// A node whose threads are all blocked sends a probe round the ranks, and a node with a running
/// thread holds it until that thread blocks or ends. If two successive probes come back and show
/// the same waits, then at one moment every thread was blocked with nothing in flight, and each has
/// retried its predicate since.
class DeadlockDetector {
 public:
  /// The first byte of its messages.
  static constexpr char kPrefix = 'b';

  /// A wait that only another thread of the job can end.
  class Blocked {
   public:
    enum class Role : std::uint8_t {
      kThrows,     ///< Throws once the deadlock is certain.
      kBuilds,     ///< Builds an object. Throws even if some other waits are `kUncertain`.
      kPassive,    ///< Takes part in a deadlock but does not throw: a join or an idle daemon.
      kUncertain,  ///< May be watching a clock as well, so it causes only a wait report.
    };

    Blocked(DeadlockDetector& detector, ThreadSlot& slot, Role role)
        : detector_(detector), slot_(slot), role_(role) {}
    Blocked(const Blocked&) = delete;
    Blocked& operator=(const Blocked&) = delete;
    ~Blocked();

    /// Call it after each attempt that failed. Once the job is deadlocked, it returns who waits for
    /// what.
    [[nodiscard]] std::optional<std::string> poll();

    /// When to make the next attempt. If that becomes sooner, the slot's thread is woken.
    [[nodiscard]] Deadline due() const;

    [[nodiscard]] Role role() const { return role_; }

   private:
    [[nodiscard]] Deadline listed_from() const;
    void list(Deadline attempted_after);
    bool has_nothing_in_flight();

    DeadlockDetector& detector_;
    ThreadSlot& slot_;
    Role role_;
    Deadline start_ = Deadline::clock::now();
    Deadline last_poll_ = start_;
    std::optional<fabric::Ticket> flush_;
    bool is_listed_ = false;
  };

  /// A deadlock is reported after about `timeout`. `job` is the same for the nodes of this job that
  /// share the process, and for no other.
  DeadlockDetector(membership::Mesh& mesh, ThreadTable& threads, const Directory& directory,
                   WaitReporter& reporter, Deadline::duration timeout, std::string job);
  DeadlockDetector(const DeadlockDetector&) = delete;
  DeadlockDetector& operator=(const DeadlockDetector&) = delete;
  ~DeadlockDetector();

  [[nodiscard]] const std::string& job() const { return job_; }

  /// For a thread that polls instead of sleeping until `Blocked::due`.
  [[nodiscard]] Deadline::duration longest_sleep() const;

  void on_message(std::string_view message);
  /// A rank has gone, perhaps with this node's probe.
  void on_departure();
  /// Passes on the probes that this node holds, if it is blocked now. Call it when a thread has
  /// detached or begun to finish the node.
  void release_probes();

  void add(const detail::LockHolders& holders);
  void remove(const detail::LockHolders& holders);
  /// The calling thread, which has that index, is ending.
  void abandon_locks(int thread);

 private:
  struct Probe;

  /// A blocked thread with nothing in flight.
  struct Waiter {
    Word serial;
    Blocked::Role role;
    bool is_daemon;
    std::string holds;
    Deadline attempted_after;
    std::optional<std::string> verdict = {};
  };

  /// What keeps a probe on this node.
  enum class Obstacle : std::uint8_t {
    kNone,
    kOwnProbe,       ///< The node sends its own, and has a lower rank.
    kOldAttempt,     ///< A waiter has not retried its predicate lately.
    kRunningThread,  ///< An attached thread is not blocked.
    kUnknownThread,  ///< A thread that is not attached may yet attach itself, or store.
  };

  /// The time from one probe's return to the next one's start, in which each waiter must retry.
  [[nodiscard]] Deadline::duration pause() const;
  void probe_at(Deadline moment);
  void hold(Probe probe);
  void pass_on(Probe probe);
  Obstacle add_this_node(Probe& probe);
  void await_removal(Obstacle obstacle);
  void conclude(Probe probe);
  bool proves_deadlock(Probe& probe);
  void pass_verdict(Probe probe);

  membership::Mesh& mesh_;
  ThreadTable& threads_;
  const Directory& directory_;
  WaitReporter& reporter_;
  Deadline::duration timeout_;
  std::string job_;

  std::mutex holding_;       ///< Taken before any other lock.
  std::vector<Probe> held_;  ///< The latest of each origin.

  std::mutex mutex_;
  std::map<int, Waiter> waiters_;           ///< By thread.
  Deadline retry_after_ = Deadline::min();  ///< Each waiter owes an attempt that starts later.
  std::optional<int> inspector_;            ///< The waiter that polls for an obstacle to go.
  Deadline next_inspection_ = Deadline::max();
  Word serials_ = 0;
  Deadline next_probe_ = Deadline::min();
  Deadline::duration probe_interval_ = timeout_ * 3 / 4;
  Word probes_ = 0;
  Word first_comparable_ = 0;  ///< The first probe that started after the last one came back.
  Word reported_waits_ = 0;
  Word last_waits_ = 0;  ///< The digest of the last probe that came back.

  std::mutex holders_mutex_;
  std::set<const detail::LockHolders*> holders_;
};

}  // namespace farside::core
