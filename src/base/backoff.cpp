#include "base/backoff.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace farside::base {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kMostSpins = 128;
constexpr auto kYieldFor = 2ms;
constexpr auto kFirstSleep = 50us;
constexpr auto kLongestSleep = 1000us;

/// A yield that is quicker than this has not run another thread.
constexpr auto kIdleYield = 1200ns;

/// True if the kernel has given this thread's core to another since the last call.
bool was_preempted() {
  thread_local long switches = 0;
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(switches, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

constinit thread_local SleepObserver* sleep_observer = nullptr;

bool Backoff::yield() {
  const auto now = std::chrono::steady_clock::now();
  if (first_yield_.time_since_epoch().count() == 0) first_yield_ = now;
  if (now - first_yield_ >= kYieldFor) return false;
  std::this_thread::yield();
  slow_yield_ = slow_yield_ || std::chrono::steady_clock::now() - now > kIdleYield;
  return true;
}

void Backoff::sleep() {
  if (!sleeping() && sleep_observer != nullptr) sleep_observer->on_sleep();
  sleep_ = std::clamp(sleep_ + sleep_ / 4, kFirstSleep, kLongestSleep);
  std::this_thread::sleep_for(sleep_);
}

void Backoff::learn() const {
  if (sleeping() && sleep_observer != nullptr) sleep_observer->on_wake();
  std::uint32_t& spins = detail::this_thread.spins;
  const bool core_is_shared = slow_yield_ && was_preempted();
  spins = core_is_shared ? spins / 4 : std::min(2 * spins + 1, kMostSpins);
}

}  // namespace farside::base
