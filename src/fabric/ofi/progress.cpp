#include "fabric/ofi/progress.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>

#include "base/signals.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

using namespace std::chrono_literals;
using Arrivals = Engine::Arrivals;

/// If the application's threads poll this often in a tick, the progress thread does not poll.
constexpr std::uint64_t kEnoughPolls = 8;

/// How long the thread polls for a peer's next request before it sleeps.
constexpr auto kSpinTime = 100us;
constexpr int kMostSpinsSkipped = 64;

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

Progress::Progress(Engine& engine)
    : engine_(engine),
      wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (!wake_event_ || !alarm_) base::throw_system_error("make an event descriptor");
  const base::SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

Progress::~Progress() {
  stopping_ = true;
  wake();
  thread_.join();
}

bool Progress::poll_once() {
  const std::uint64_t polls = application_polls_.load(std::memory_order_relaxed) + 1;
  application_polls_.store(polls, std::memory_order_relaxed);
  engine_.send_held();
  // Putting off the alarm costs this thread less than being preempted in each tick.
  if (polls % kEnoughPolls == 0 && standing_by_ && Clock::now() - alarm_put_off_ >= kTick) {
    alarm_put_off_ = Clock::now();
    set_alarm(2 * kTick);
  }
  alert();  // or each message would wake the progress thread in vain
  return engine_.poll() != Arrivals::kNone;
}

void Progress::alert() {
  if (std::exchange(in_long_sleep_, false)) wake();
}

void Progress::wake() const { eventfd_write(wake_event_.get(), 1); }

void Progress::set_alarm(std::chrono::nanoseconds delay) const {
  const itimerspec once = {.it_interval = {}, .it_value = to_timespec(delay)};
  timerfd_settime(alarm_.get(), 0, &once, nullptr);
}

void Progress::run() {
  pthread_setname_np(pthread_self(), "farside:ofi");
  while (!stopping_) {
    try {
      run_timers();
      if (standing_by_) {
        stand_by();
      } else {
        serve_then_sleep();
      }
    } catch (const ResourceError&) {  // the connection that lacked a buffer reports it
      continue;
    }
  }
}

/// Does the periodic work, and decides for each tick whether this thread polls.
void Progress::run_timers() {
  const Clock::time_point now = Clock::now();
  const bool tick_due = !standing_by_ && now - last_tick_ >= kTick;
  const bool check_due = now - last_check_ >= Engine::kCheckInterval;
  if (tick_due) {
    recent_polls_ = application_polls_ - polls_at_tick_;
    polls_at_tick_ += recent_polls_;
    standing_by_ = recent_polls_ >= kEnoughPolls;
    if (standing_by_) set_alarm(kTick);
    last_tick_ = now;
  }
  if (!has_events_ && !check_due && (!tick_due || standing_by_)) return;

  const std::scoped_lock lock(engine_);
  if (std::exchange(has_events_, false)) engine_.handle_events();
  if (check_due) {
    last_check_ = now;
    engine_.check_peers();
  }
  engine_.send_held();
}

void Progress::stand_by() {
  const Clock::duration until_check = last_check_ + Engine::kCheckInterval - Clock::now();
  sleep(std::max(until_check, Clock::duration(0)), alarm_.get());
  itimerspec left = {};
  timerfd_gettime(alarm_.get(), &left);
  if (left.it_value.tv_nsec != 0) return;
  standing_by_ = false;
  polls_at_tick_ = application_polls_;
}

void Progress::serve_then_sleep() {
  const bool busy = serve();
  std::unique_lock lock(engine_);
  const bool polled = recent_polls_ != 0 || application_polls_ != polls_at_tick_;
  in_long_sleep_ = !busy && !polled && !engine_.holds_anything();
  if (!in_long_sleep_ || engine_.needs_checks()) idle_sleep_ = Engine::kCheckInterval;
  const bool pauses_checks = idle_sleep_ > Engine::kCheckInterval;
  checks_paused_ = pauses_checks;
  const auto limit = in_long_sleep_ ? idle_sleep_ : busy ? 0us : kTick;
  if (!busy) engine_.watch_all();
  lock.unlock();
  // An idle thread need not look again. It does so ever more seldom, in case another thread has
  // closed a connection.
  const bool was_woken = sleep(limit, engine_.traffic_descriptor());
  idle_sleep_ =
      was_woken ? Engine::kCheckInterval : std::min<std::chrono::microseconds>(4 * idle_sleep_, 1h);
  if (pauses_checks) last_check_ = Clock::now();
}

/// Polls for a tick at most. Returns true if there may be more to do.
bool Progress::serve() {
  for (const Clock::time_point end = Clock::now() + kTick; Clock::now() < end;) {
    std::unique_lock lock(engine_);
    in_long_sleep_ = checks_paused_ = false;
    const Arrivals arrivals = engine_.poll();
    lock.unlock();
    if (arrivals == Arrivals::kRequests) expects_request_ = true;
    if (arrivals != Arrivals::kNone) continue;
    expects_request_ = expects_request_ && spin();
    if (!expects_request_) return false;
  }
  return true;
}

/// Spins until something comes, which is quicker than being woken for it. Where that keeps failing,
/// as on a core that the requester needs, it is tried less and less often.
bool Progress::spin() {
  if (spins_to_skip_ > 0) {
    --spins_to_skip_;
    return false;
  }
  const std::uint64_t polls = application_polls_;
  for (const Clock::time_point end = Clock::now() + kSpinTime; Clock::now() < end;) {
    if (application_polls_ != polls) return false;
    const std::unique_lock lock(engine_, std::try_to_lock);
    if (!lock || engine_.poll() == Arrivals::kNone) continue;
    next_skip_ /= 2;
    return true;
  }
  spins_to_skip_ = next_skip_;
  next_skip_ = std::min(2 * next_skip_ + 1, kMostSpinsSkipped);
  return false;
}

/// Returns false if the time ran out.
bool Progress::sleep(std::chrono::nanoseconds limit, int until_readable) {
  std::array<pollfd, 3> watched = {{{wake_event_.get(), POLLIN, 0},
                                    {engine_.event_descriptor(), POLLIN, 0},
                                    {until_readable, POLLIN, 0}}};
  const timespec timeout = to_timespec(limit);
  const int ready = ppoll(watched.data(), watched.size(), &timeout, nullptr);
  if (eventfd_t wakeups = 0; watched[0].revents != 0) eventfd_read(wake_event_.get(), &wakeups);
  has_events_ = watched[1].revents != 0;
  return ready != 0;
}

}  // namespace farside::fabric::ofi
