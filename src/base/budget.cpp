#include "base/budget.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <fstream>

#include "base/system.hpp"

namespace farside::base {
namespace {

std::size_t resident_bytes() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * page_size();
}

/// Trims the heap before it returns true, so that what an earlier search has freed does not count.
bool holds_more_than(std::size_t bytes) {
  if (resident_bytes() <= bytes) return false;
  malloc_trim(0);
  return resident_bytes() > bytes;
}

}  // namespace

void Budget::check() const {
  check_time();
  check_memory(0);
}

std::optional<std::chrono::duration<double>> Budget::time_left() const {
  if (!limits_.time) return std::nullopt;
  return *limits_.time - (Clock::now() - start_);
}

/// Measuring memory takes system calls, so it is done every 2 ms. A process can fill a few
/// megabytes in that time.
void Budget::check_if_due(std::size_t more_bytes) {
  constexpr std::chrono::milliseconds kPeriod(2);
  constexpr std::size_t kLargeWork = std::size_t{1} << 20;
  const bool is_large = std::exchange(work_, 0) >= kLargeWork;
  check_time();
  const Clock::time_point now = Clock::now();
  if (!is_large && now - measured_ < kPeriod) return;
  measured_ = now;
  check_memory(more_bytes);
}

void Budget::check_time() const {
  if (limits_.time && Clock::now() - start_ > *limits_.time) {
    throw LimitReached(fmt::format("the time limit of {:g} s was reached", limits_.time->count()));
  }
}

void Budget::check_memory(std::size_t more_bytes) const {
  if (limits_.memory && holds_more_than(*limits_.memory - std::min(more_bytes, *limits_.memory))) {
    throw LimitReached(
        fmt::format("the memory limit of {} was reached", format_bytes(*limits_.memory)));
  }
}

}  // namespace farside::base
