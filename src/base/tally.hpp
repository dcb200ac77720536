#pragma once

#include <atomic>
#include <cstdint>

namespace farside::base {

/// A count that one thread raises, without a locked instruction, and that any thread may read.
class Tally {
 public:
  void add(std::uint64_t n = 1) {
#if defined(__x86_64__)
    asm("addq %1, %0" : "+m"(count_) : "er"(n) : "cc");  // compilers make three instructions of it
#else
    count_.store(value() + n, std::memory_order_relaxed);
#endif
  }

  [[nodiscard]] std::uint64_t value() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace farside::base
