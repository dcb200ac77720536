#include "base/sleepers.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

namespace farside {
namespace base {

Subscription::Subscription(detail::Sleepers& sleepers, std::uint32_t& futex)
    : sleepers_(sleepers), futex_(futex), armed_(std::atomic_ref(futex).fetch_or(1) | 1) {
  std::atomic_ref(sleepers_.count).fetch_add(1);
}

Subscription::~Subscription() { std::atomic_ref(sleepers_.count).fetch_sub(1); }

bool Subscription::sleep(std::chrono::nanoseconds limit) const {
  const timespec timeout = {limit / std::chrono::seconds(1),
                            (limit % std::chrono::seconds(1)).count()};
  syscall(SYS_futex, &futex_, FUTEX_WAIT, armed_, &timeout, nullptr, 0);
  return std::atomic_ref(futex_).load() != armed_;
}

void wake(std::uint32_t& futex) noexcept {
  const std::atomic_ref state(futex);
  std::uint32_t seen = state.load(std::memory_order_relaxed);
  if (seen % 2 == 0 || !state.compare_exchange_strong(seen, seen + 1)) return;
  syscall(SYS_futex, &futex, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

detail::Sleepers& no_sleepers() {
  static constinit detail::Sleepers none;
  return none;
}

}  // namespace base

void detail::wake_slowly(Sleepers& sleepers) noexcept { base::wake(sleepers.for_any_write); }

void detail::wake_slowly(Sleepers& sleepers, Word written) noexcept {
  base::wake(sleepers.for_value[written % Sleepers::kValues]);
  wake_slowly(sleepers);
}

}  // namespace farside
