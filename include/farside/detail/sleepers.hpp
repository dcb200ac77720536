#pragma once

#include <array>
#include <cstdint>

#include "farside/types.hpp"

namespace farside::detail {

/// The threads that sleep until one node's memory is written. On shm the other nodes map it too.
/// Zeroed memory is a valid one with no sleepers.
struct Sleepers {
  /// The number of `for_value` futexes. A wait for a value sleeps on the one at `value % kValues`.
  static constexpr Word kValues = 1024;

  std::uint32_t count = 0;
  // Futexes. Each counts up, and is odd while somebody may sleep on it.
  std::uint32_t for_any_write = 0;
  std::array<std::uint32_t, kValues> for_value = {};
};

void wake_slowly(Sleepers& sleepers) noexcept;
void wake_slowly(Sleepers& sleepers, Word written) noexcept;

/// Call it after a write to that node's memory. With no fence between the write and this load, it
/// may miss a thread that is just going to sleep, so a thread's first sleep is short.
inline void wake(Sleepers& sleepers) {
  if (__atomic_load_n(&sleepers.count, __ATOMIC_RELAXED) != 0) [[unlikely]] {
    wake_slowly(sleepers);
  }
}

/// The same for the write of one word.
inline void wake(Sleepers& sleepers, Word written) {
  if (__atomic_load_n(&sleepers.count, __ATOMIC_RELAXED) != 0) [[unlikely]] {
    wake_slowly(sleepers, written);
  }
}

/// What can make the predicate of an `await` true.
struct Trigger {
  enum class Kind : std::uint8_t {
    kAnything,  ///< A write, a clock or a signal.
    kWrite,     ///< Only a write to network memory.
    kValue,     ///< Only the write of `value`, modulo `Sleepers::kValues`, to a word of `rank`.
  };

  Kind kind = Kind::kAnything;
  Rank rank = 0;
  Word value = 0;
  /// If the word counts up to `value`, this is where the predicate keeps what it last saw.
  const Word* last_seen = nullptr;
};

}  // namespace farside::detail
