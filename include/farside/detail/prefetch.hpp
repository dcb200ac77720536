#pragma once

// Hints for objects that stream through memory. They change no value and no order, and accept any
// offset.

#include "farside/detail/direct.hpp"
#include "farside/local.hpp"
#include "farside/remote.hpp"

namespace farside::detail {

/// This thread will soon store to two cache lines from `bytes`. Stores wait for their lines one
/// after another.
inline void prefetch_for_store(const std::byte* bytes) {
#if defined(__x86_64__)
  asm("prefetchw (%0); prefetchw 64(%0)" : : "r"(bytes));  // the builtin would need -mprfchw
#else
  __builtin_prefetch(bytes, 1);
#endif
}

/// This thread will soon put to `word`, which another core is polling.
inline void prefetch_for_signal(const Node& node, Remote<Word> word) {
  const Word* direct = direct_word(&node, word.pack()).word;
  if (direct == nullptr) return;
#if defined(__x86_64__)
  asm volatile("prefetchw %0" : : "m"(*direct));  // the builtin would need -mprfchw
#else
  __builtin_prefetch(direct, 1);
#endif
}

/// This thread will soon get `word`. On shm, gets wait for their cache lines one after another too.
inline void prefetch_for_get(const Node& node, Remote<Word> word) {
  if (const Word* direct = direct_word(&node, word.pack()).word) __builtin_prefetch(direct);
}

/// This thread will soon load from `span` at `offset`.
inline void prefetch_for_load(LocalSpan<std::byte> span, std::size_t offset) {
  if (offset < span.size()) __builtin_prefetch(span.place().address + offset);
}

}  // namespace farside::detail
