#include "base/budget.hpp"

#include <fmt/core.h>
#include <malloc.h>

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

/// What an earlier search has freed does not count.
bool holds_more_than(std::size_t bytes) {
  if (resident_bytes() <= bytes) return false;
  malloc_trim(0);
  return resident_bytes() > bytes;
}

}  // namespace

void Budget::check() const {
  if (limits_.time && std::chrono::steady_clock::now() - start_ > *limits_.time) {
    throw LimitReached(fmt::format("the time limit of {:g} s was reached", limits_.time->count()));
  }
  if (limits_.memory && holds_more_than(*limits_.memory)) {
    throw LimitReached(
        fmt::format("the memory limit of {} was reached", format_bytes(*limits_.memory)));
  }
}

}  // namespace farside::base
