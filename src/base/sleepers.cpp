#include "base/sleepers.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

namespace farside {
namespace {

/// The bit of `Sleepers::count` that `NodeSleepers::watch` sets.
constexpr std::uint32_t kWatched = 1U << 31;

void report_write(detail::Sleepers& sleepers) noexcept {
  const std::atomic_ref count(sleepers.count);
  if ((count.load() & kWatched) == 0 || (count.fetch_and(~kWatched) & kWatched) == 0) return;
  const auto& watched = static_cast<const base::NodeSleepers&>(sleepers);
  (*watched.on_write)(watched.rank);
}

}  // namespace

namespace base {

void NodeSleepers::watch() { std::atomic_ref(count).fetch_or(kWatched); }

bool NodeSleepers::is_watched() const {
  return (__atomic_load_n(&count, __ATOMIC_SEQ_CST) & kWatched) != 0;
}

Subscription::Subscription(std::uint32_t& futex)
    : futex_(futex), armed_(std::atomic_ref(futex).fetch_or(1) | 1) {}

Subscription::Subscription(detail::Sleepers& sleepers, std::uint32_t& futex) : Subscription(futex) {
  sleepers_ = &sleepers;
  std::atomic_ref(sleepers.count).fetch_add(1);
}

Subscription::~Subscription() {
  if (sleepers_ != nullptr) std::atomic_ref(sleepers_->count).fetch_sub(1);
}

bool Subscription::sleep(std::chrono::nanoseconds limit) const {
  const timespec timeout = {limit / std::chrono::seconds(1),
                            (limit % std::chrono::seconds(1)).count()};
  syscall(SYS_futex, &futex_, FUTEX_WAIT, armed_, &timeout, nullptr, 0);
  return std::atomic_ref(futex_).load() != armed_;
}

/// The kernel counts the futex up and wakes in one call. Otherwise a process that was stopped or
/// killed between the two would make every later waker believe that nobody sleeps.
void wake(std::uint32_t& futex) noexcept {
  if (std::atomic_ref(futex).load() % 2 == 0) return;
  syscall(SYS_futex, &futex, FUTEX_WAKE_OP, INT_MAX, nullptr, &futex,
          FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
}

void wake_all(detail::Sleepers& sleepers) noexcept {
  wake(sleepers.for_any_write);
  for (std::uint32_t& futex : sleepers.for_value) wake(futex);
}

detail::Sleepers& no_sleepers() {
  static constinit detail::Sleepers none;
  return none;
}

}  // namespace base

void detail::wake_slowly(Sleepers& sleepers) noexcept {
  report_write(sleepers);
  base::wake(sleepers.for_any_write);
}

void detail::wake_slowly(Sleepers& sleepers, Word written) noexcept {
  base::wake(sleepers.for_value[written % Sleepers::kValues]);
  wake_slowly(sleepers);
}

}  // namespace farside
