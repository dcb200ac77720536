#pragma once

#include <cstddef>

namespace farside::base {

/// As memmove, but an aligned word that lies wholly inside either range is moved in one piece, if
/// both ranges are aligned alike. If not, that holds for the side that `Shared` names.
enum class Shared : unsigned char { kSource, kDestination, kBoth };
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
