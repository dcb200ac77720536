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
using Traffic = Engine::Traffic;

/// With this many loans in a tick, the application's threads are serving well enough.
constexpr std::uint64_t kEnoughLoans = 8;

/// How long the thread polls for a peer's next request before it sleeps.
constexpr auto kLinger = 100us;
constexpr int kMostLingersSkipped = 64;

}  // namespace

Progress::Progress(Engine& engine)
    : engine_(engine), bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) base::throw_system_error("make an event descriptor");
  const base::SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

Progress::~Progress() {
  stopping_ = true;
  ring();
  thread_.join();
}

bool Progress::lend() {
  loans_.store(loans_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  engine_.send_held();
  alert();  // or each message wakes it in vain
  return engine_.poll() != Traffic::kNone;
}

void Progress::alert() {
  if (std::exchange(dozing_, false)) ring();
}

void Progress::ring() const { eventfd_write(bell_.get(), 1); }

void Progress::run() {
  pthread_setname_np(pthread_self(), "farside:ofi");
  while (!stopping_) {
    try {
      keep_time();
      if (standing_by_) {
        sleep(kTick, false);
      } else {
        serve_then_sleep();
      }
    } catch (const ResourceError&) {  // the link that lacked a buffer is broken, and says so
      continue;
    }
  }
}

/// Does what is due, and decides for each tick who serves.
void Progress::keep_time() {
  const Clock::time_point now = Clock::now();
  const bool ticks = now - last_tick_ >= kTick;
  const bool patrols = now - last_patrol_ >= Engine::kPatrolInterval;
  if (ticks) {
    recent_loans_ = loans_ - loans_at_tick_;
    loans_at_tick_ += recent_loans_;
    standing_by_ = recent_loans_ >= kEnoughLoans;
    last_tick_ = now;
  }
  if (!has_events_ && !patrols && (!ticks || standing_by_)) return;

  const std::scoped_lock lock(engine_);
  if (has_events_ || patrols) engine_.handle_events();
  if (patrols) {
    last_patrol_ = now;
    engine_.patrol();
  }
  engine_.send_held();
}

void Progress::serve_then_sleep() {
  const bool busy = serve();
  std::unique_lock lock(engine_);
  const bool may_sleep = !busy && engine_.may_sleep();
  const bool lent = recent_loans_ != 0 || loans_ != loans_at_tick_;
  dozing_ = may_sleep && !lent && !engine_.holds_anything();
  const auto limit = dozing_ ? Engine::kPatrolInterval : may_sleep ? kTick : 0us;
  lock.unlock();
  sleep(limit, true);
}

/// For a tick at most. True if there may be more to do.
bool Progress::serve() {
  for (const Clock::time_point end = Clock::now() + kTick; Clock::now() < end;) {
    std::unique_lock lock(engine_);
    dozing_ = false;
    const Traffic traffic = engine_.poll();
    lock.unlock();
    if (traffic == Traffic::kRequests) in_demand_ = true;
    if (traffic != Traffic::kNone) continue;
    in_demand_ = in_demand_ && linger();
    if (!in_demand_) return false;
  }
  return true;
}

/// Polls until something comes, which is quicker than being woken for it. Where that is in vain,
/// as on a core that the asker needs, it is tried less and less often.
bool Progress::linger() {
  if (lingers_to_skip_ > 0) {
    --lingers_to_skip_;
    return false;
  }
  const std::uint64_t loans = loans_;
  for (const Clock::time_point end = Clock::now() + kLinger; Clock::now() < end;) {
    if (loans_ != loans) return false;
    const std::unique_lock lock(engine_, std::try_to_lock);
    if (!lock || engine_.poll() == Traffic::kNone) continue;
    penalty_ /= 2;
    return true;
  }
  lingers_to_skip_ = penalty_;
  penalty_ = std::min(2 * penalty_ + 1, kMostLingersSkipped);
  return false;
}

/// From libfabric 1.18 on, every message makes the event descriptor readable too. So a thread that
/// must not wake for traffic looks at that one only afterwards.
void Progress::sleep(std::chrono::microseconds limit, bool until_traffic) {
  const Port& port = engine_.port();
  std::array<pollfd, 3> watched = {{{bell_.get(), POLLIN, 0},
                                    {port.event_descriptor(), POLLIN, 0},
                                    {port.completion_descriptor(), POLLIN, 0}}};
  const timespec timeout = {0, std::chrono::nanoseconds(limit).count()};
  ppoll(watched.data(), until_traffic ? watched.size() : 1, &timeout, nullptr);
  if (!until_traffic) poll(&watched[1], 1, 0);
  if (eventfd_t rings = 0; watched[0].revents != 0) eventfd_read(bell_.get(), &rings);
  has_events_ = watched[1].revents != 0;
}

}  // namespace farside::fabric::ofi
