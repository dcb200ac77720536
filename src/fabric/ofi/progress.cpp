#include "fabric/ofi/progress.hpp"

#include <poll.h>
#include <sys/eventfd.h>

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

}  // namespace

Progress::Progress(Engine& engine)
    : engine_(engine), wake_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_event_) base::throw_system_error("make an event descriptor");
  const base::SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

Progress::~Progress() {
  stopping_ = true;
  wake();
  thread_.join();
}

bool Progress::poll_once() {
  application_polls_.store(application_polls_.load(std::memory_order_relaxed) + 1,
                           std::memory_order_relaxed);
  engine_.send_held();
  alert();  // or each message would wake the progress thread in vain
  return engine_.poll() != Arrivals::kNone;
}

void Progress::alert() {
  if (std::exchange(in_long_sleep_, false)) wake();
}

void Progress::wake() const { eventfd_write(wake_event_.get(), 1); }

void Progress::run() {
  pthread_setname_np(pthread_self(), "farside:ofi");
  while (!stopping_) {
    try {
      run_timers();
      if (standing_by_) {
        sleep(kTick, false);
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
  const bool tick_due = now - last_tick_ >= kTick;
  const bool check_due = now - last_check_ >= Engine::kCheckInterval;
  if (tick_due) {
    recent_polls_ = application_polls_ - polls_at_tick_;
    polls_at_tick_ += recent_polls_;
    standing_by_ = recent_polls_ >= kEnoughPolls;
    last_tick_ = now;
  }
  if (!has_events_ && !check_due && (!tick_due || standing_by_)) return;

  const std::scoped_lock lock(engine_);
  if (has_events_ || check_due) engine_.handle_events();
  if (check_due) {
    last_check_ = now;
    engine_.check_peers();
  }
  engine_.send_held();
}

void Progress::serve_then_sleep() {
  const bool busy = serve();
  std::unique_lock lock(engine_);
  const bool may_sleep = !busy && engine_.may_sleep();
  const bool polled = recent_polls_ != 0 || application_polls_ != polls_at_tick_;
  in_long_sleep_ = may_sleep && !polled && !engine_.holds_anything();
  if (!in_long_sleep_ || engine_.needs_checks()) idle_sleep_ = Engine::kCheckInterval;
  const bool pauses_checks = idle_sleep_ > Engine::kCheckInterval;
  checks_paused_ = pauses_checks;
  const auto limit = in_long_sleep_ ? idle_sleep_ : may_sleep ? kTick : 0us;
  lock.unlock();
  // An idle thread need not look again. It does so ever more seldom, in case the provider has work
  // that its descriptors do not show.
  const bool was_woken = sleep(limit, true);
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

/// From libfabric 1.18 on, every message makes the event descriptor readable too. So unless
/// `until_traffic`, the thread checks that descriptor only after its sleep. Returns false if
/// the time ran out.
bool Progress::sleep(std::chrono::microseconds limit, bool until_traffic) {
  const Provider& provider = engine_.provider();
  std::array<pollfd, 3> watched = {{{wake_event_.get(), POLLIN, 0},
                                    {provider.event_descriptor(), POLLIN, 0},
                                    {provider.completion_descriptor(), POLLIN, 0}}};
  const timespec timeout = {limit / 1s, std::chrono::nanoseconds(limit % 1s).count()};
  const int ready = ppoll(watched.data(), until_traffic ? watched.size() : 1, &timeout, nullptr);
  if (!until_traffic) poll(&watched[1], 1, 0);
  if (eventfd_t wakeups = 0; watched[0].revents != 0) eventfd_read(wake_event_.get(), &wakeups);
  has_events_ = watched[1].revents != 0;
  return ready != 0;
}

}  // namespace farside::fabric::ofi
