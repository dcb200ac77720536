#pragma once

#include <cstddef>

namespace farside::base {

/// Which side of a copy is network memory, which others may touch meanwhile.
enum class Shared : unsigned char { kSource, kDestination, kBoth };

/// As memcpy, but each aligned word of a shared side is accessed once and in one piece.
void copy_words(void* to, const void* from, std::size_t size, Shared shared);

/// Drains this core's store buffer.
inline void full_fence() {
#if defined(__x86_64__)
  // Several times cheaper than mfence. Below the red zone, no live value waits on it.
  asm volatile("lock orq $0, -136(%%rsp)" ::: "memory", "cc");
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

}  // namespace farside::base
