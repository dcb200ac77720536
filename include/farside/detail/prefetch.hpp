#pragma once

// Hints for objects that stream through memory. They change no value and no order, and accept any
// offset.

#include "farside/detail/direct.hpp"
#include "farside/local.hpp"
#include "farside/remote.hpp"

namespace farside::detail {

/// This thread will soon put to `span` from `offset`, a multiple of a word. On shm that is a store,
/// and stores wait for their cache lines one after another.
inline void prefetch_for_put(const Node& node, RemoteSpan<std::byte> span, std::size_t offset) {
  const Word* word = direct_word(&node, span.start().pack() + offset).word;
  if (word == nullptr) return;
#if defined(__x86_64__)
  asm("prefetchw (%0); prefetchw 64(%0)" : : "r"(word));  // the builtin would need -mprfchw
#else
  __builtin_prefetch(word, 1);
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
