#pragma once

// For objects that work on messages where they lie. Unlike a view, these pointers cost the rest of
// the program nothing, because of a rule: their user has the memory to itself, and follows its
// stores with a put, which is what others wait for.

#include "farside/detail/direct.hpp"
#include "farside/local.hpp"
#include "farside/remote.hpp"

namespace farside::detail {

/// The memory of `span`, or null if it must be loaded and stored, as under the checker.
[[gnu::always_inline]] inline std::byte* in_place(LocalSpan<std::byte> span) {
  return is_registered(span.place()) ? span.place().address : nullptr;
}

/// The memory of `span`, which starts at a word, or null if only a put can reach it. On shm, stores
/// to it are as good as a put; follow them with `publish`.
[[gnu::always_inline]] inline std::byte* in_place(const Node& node, RemoteSpan<std::byte> span) {
  const Address start = span.start().pack();
  Word* first = direct_word(&node, start).word;
  if (first == nullptr || !this_thread.windows.at(start).covers(start, span.size())) return nullptr;
  return reinterpret_cast<std::byte*>(first);
}

/// Counts such stores as a put of `bytes` to `peer`, another node, and puts `value` to its
/// `signal`.
[[gnu::always_inline]] inline void publish(Rank peer, std::size_t bytes, DirectWord signal,
                                           Word value) {
  __atomic_store_n(signal.word, value, __ATOMIC_RELEASE);
  Traffic& traffic = this_thread.traffic[peer];
  traffic.other_puts.add();
  traffic.other_bytes_put.add(bytes);
  traffic.word_puts.add();
  this_thread.changed = true;
  after_nic_write(false);
  wake(*signal.sleepers, value);
}

}  // namespace farside::detail
