#pragma once

#include <atomic>
#include <thread>

#include "base/system.hpp"
#include "fabric/ofi/engine.hpp"

namespace farside::fabric::ofi {

/// Sees to it that somebody drives the engine. Threads that wait do so, which spares every hop a
/// wake-up. While they are elsewhere a thread of its own does, and sleeps in the kernel when idle.
class Progress {
 public:
  /// The longest that a held request, or a peer that nobody is serving, waits for that thread.
  static constexpr std::chrono::microseconds kTick{500};

  explicit Progress(Engine& engine);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Lends the calling thread for one round. True if anything came. Needs the engine's lock.
  bool lend();

  /// Has the thread look in within a tick. Needs the engine's lock.
  void alert();

 private:
  void run();
  void keep_time();
  void serve_then_sleep();
  bool serve();
  bool linger();
  void sleep(std::chrono::microseconds limit, bool until_traffic);
  void ring() const;

  Engine& engine_;
  base::Descriptor bell_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> loans_ = 0;
  bool dozing_ = false;  ///< Asleep for longer than a tick. Under the engine's lock.

  // The thread's own.
  Clock::time_point last_tick_;
  Clock::time_point last_patrol_;
  std::uint64_t loans_at_tick_ = 0;
  std::uint64_t recent_loans_ = 0;  ///< In the last whole tick.
  bool standing_by_ = false;
  bool has_events_ = false;
  bool in_demand_ = false;  ///< A peer's next request is likely to come soon.
  int lingers_to_skip_ = 0;
  int penalty_ = 0;
  std::thread thread_;
};

}  // namespace farside::fabric::ofi
