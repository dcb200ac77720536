#pragma once

// What a thread is waiting for. It publishes that only once it sleeps, so a short wait costs
// nothing.

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/backoff.hpp"
#include "fabric/endpoint.hpp"
#include "farside/types.hpp"

namespace farside {
class Call;
}

namespace farside::core {

/// Describes one wait. It points into the waiting thread's memory, so that thread cannot end the
/// wait while another is reading it.
struct Wait {
  enum class Kind : std::uint8_t { kAwait, kWork, kFence, kFabric, kBuild, kJoin, kFinish };

  Kind kind = Kind::kAwait;
  Where where = {};
  Peers ranks = {};
  fabric::PeerMask peers = fabric::kAllPeers;  ///< Of Work and fences.
  std::string_view name = {};                  ///< Of what is being built.
  int thread = 0;                              ///< The one being joined.
  bool has_deadline = false;
};

/// One thread's wait, as other threads see it. Thread-safe, except where said.
class WaitStatus final : public base::SleepObserver {
 public:
  /// "running", or what it waits for and for how long. `size` is the job's.
  [[nodiscard]] std::string describe(Rank size) const;

  [[nodiscard]] bool is_waiting() const;

  /// When the wait is to be reported: after `report_after`, or as postponed. `Deadline::max()` if
  /// the thread is running, or if its wait may rightly be long.
  [[nodiscard]] Deadline due(Deadline::duration report_after) const;

  /// The wait has been reported, and is next due when it has lasted four times as long.
  void postpone();

  /// Names the object whose daemon this thread is; empty if it is none.
  void set_daemon_of(std::string object);

  /// A polling loop that sleeps outside any `PublishedWait` is waiting for the fabric.
  void on_sleep() override;
  void on_wake() override;

  bool idle = false;  ///< A daemon is waiting for a request. Only its own thread touches this.

 private:
  friend class PublishedWait;

  struct Published {
    Wait wait;
    const Call* call;
    bool idle;
    Deadline since;
    Deadline postponed_to = Deadline::min();
    Ranks missing = {};
  };

  mutable std::mutex mutex_;
  std::optional<Published> published_;
  std::string daemon_of_;
};

/// Publishes the calling thread's wait while it lives, unless an outer one has. Allocates nothing.
class PublishedWait {
 public:
  PublishedWait(WaitStatus& status, const Wait& wait);
  PublishedWait(const PublishedWait&) = delete;
  PublishedWait& operator=(const PublishedWait&) = delete;
  ~PublishedWait();

  /// Replaces the ranks that the wait is for.
  void set_missing(const Ranks& missing) const;

 private:
  WaitStatus& status_;
  bool outermost_ = false;
};

}  // namespace farside::core
