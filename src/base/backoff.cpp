#include "base/backoff.hpp"

#include <algorithm>
#include <thread>

namespace farside::base {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMostSpins = 256;
constexpr auto kYieldFor = 2ms;
constexpr auto kFirstNap = 50us;
constexpr auto kLongestNap = 1000us;

/// A yield that takes longer than this has run another thread.
constexpr auto kIdleYield = 1200ns;

}  // namespace

constinit thread_local std::uint64_t Backoff::spin_budget = kMostSpins;

void Backoff::give_way() {
  const auto now = std::chrono::steady_clock::now();
  if (first_yield_.time_since_epoch().count() == 0) first_yield_ = now;
  if (now - first_yield_ < kYieldFor) {
    std::this_thread::yield();
    core_is_shared_ = core_is_shared_ || std::chrono::steady_clock::now() - now > kIdleYield;
  } else {
    nap_ = std::clamp(nap_ + nap_ / 4, kFirstNap, kLongestNap);
    std::this_thread::sleep_for(nap_);
  }
}

void Backoff::learn() const {
  spin_budget = core_is_shared_ ? spin_budget / 4 : std::min(2 * spin_budget + 1, kMostSpins);
}

}  // namespace farside::base
