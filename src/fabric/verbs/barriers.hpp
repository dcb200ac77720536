#pragma once

// A NIC is outside the inner-shareable domain that Arm's ordinary fences cover. x86 keeps a
// doorbell behind earlier loads and stores, and a load behind an earlier one, by itself.

#include <atomic>

namespace farside::fabric::verbs {

/// This thread's earlier loads and stores come before whatever the NIC is told to do next.
inline void before_doorbell() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#elif defined(__aarch64__)
  asm volatile("dmb osh" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// This thread's later loads and stores come after the completions that it has seen.
inline void after_completion() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#elif defined(__aarch64__)
  asm volatile("dmb oshld" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace farside::fabric::verbs
