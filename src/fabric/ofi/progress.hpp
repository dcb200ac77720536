#pragma once

#include <atomic>
#include <thread>

#include "base/system.hpp"
#include "fabric/ofi/engine.hpp"

namespace farside::fabric::ofi {

/// Makes sure that some thread polls the engine. Application threads do so while they wait, which
/// saves a wake-up for each message. Otherwise a progress thread does, and sleeps when idle.
class Progress {
 public:
  /// A held request, or a peer's request, waits for the progress thread for two of these at most.
  static constexpr std::chrono::microseconds kTick{500};

  explicit Progress(Engine& engine);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Polls once on an application thread. True if anything came. Needs the engine's lock.
  bool poll_once();

  /// Makes the progress thread run within a tick. Needs the engine's lock.
  void alert();

  /// Makes it run within `Engine::kCheckInterval`. Needs the engine's lock.
  void resume_checks() {
    if (checks_paused_) alert();
  }

 private:
  void run();
  void run_timers();
  void stand_by();
  void serve_then_sleep();
  bool serve();
  bool spin();
  bool sleep(std::chrono::nanoseconds limit, int until_readable);
  void set_alarm(std::chrono::nanoseconds delay) const;
  void wake() const;

  Engine& engine_;
  base::Descriptor wake_event_;
  base::Descriptor alarm_;  ///< Ends `standing_by_`, unless the application keeps putting it off.
  Clock::time_point alarm_put_off_;        ///< Under the engine's lock.
  std::atomic<bool> standing_by_ = false;  ///< The application's threads poll often enough.
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> application_polls_ = 0;
  bool in_long_sleep_ = false;  ///< Asleep for longer than a tick. Under the engine's lock.
  bool checks_paused_ = false;  ///< The same, for longer than `Engine::kCheckInterval`.

  // Only the progress thread uses the rest.
  Clock::time_point last_tick_;
  Clock::time_point last_check_;
  std::uint64_t polls_at_tick_ = 0;
  std::uint64_t recent_polls_ = 0;                                 ///< In the last whole tick.
  std::chrono::microseconds idle_sleep_ = Engine::kCheckInterval;  ///< With nothing to check.
  bool has_events_ = false;
  bool expects_request_ = false;  ///< A peer's next request is likely to come soon.
  int spins_to_skip_ = 0;
  int next_skip_ = 0;
  std::thread thread_;
};

}  // namespace farside::fabric::ofi
