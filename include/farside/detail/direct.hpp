#pragma once

// The inline path. On shm an operation on a word is one instruction, and a function call would cost
// several times as much. Anything unusual takes the general path, in src/core/operations.cpp.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "farside/detail/access.hpp"
#include "farside/detail/sleepers.hpp"

namespace farside {
class Call;
class Node;
}  // namespace farside

namespace farside::detail {

/// How this node reaches one region on one node. Another thread may close it, by zeroing `size` and
/// `words`.
struct alignas(64) Window {
  /// Shifts the rank and the tag out of an address.
  static constexpr int kShift = 64 - kTagShift;

  [[nodiscard]] std::uint64_t reach() const { return __atomic_load_n(&size, __ATOMIC_ACQUIRE); }
  [[nodiscard]] std::uint64_t offset_of(Address address) const {
    return ((address << kShift) - start) >> kShift;
  }
  /// The offset in words. It is huge if the address is misaligned, so one comparison tests both.
  [[nodiscard]] std::uint64_t word_of(Address address) const {
    return std::rotr((address << kShift) - start, kShift + std::countr_zero(sizeof(Word)));
  }

  /// The address that the fabric uses for `address`, together with `key`.
  [[nodiscard]] std::uint64_t translate(Address address) const { return base + offset_of(address); }

  /// Never true of an empty region.
  [[nodiscard]] bool covers(Address address, std::size_t bytes) const {
    const std::uint64_t end = reach();
    const std::uint64_t offset = offset_of(address);
    return offset < end && bytes <= end - offset;
  }

  Address start = 0;  ///< The region's first address, shifted left by `kShift`.
  std::uint64_t size = 0;
  std::uint64_t words = 0;
  std::uint64_t base = 0;  ///< The address that the fabric uses for the region's first byte.
  std::uint32_t key = 0;
  Sleepers* sleepers = nullptr;  ///< The threads that a write through this window wakes.
};

/// The windows of the regions that a node holds: a row for each rank, indexed by the low bits of an
/// address's chunk. When the node outgrows a table, it closes all the windows in it.
struct Windows {
  /// The only window that may cover `address`, whose rank must be in range.
  [[nodiscard]] Window& at(Address address) const {
    return in(row(address >> kRankShift), address);
  }

  // The same in two steps. The offsets are in bytes, which saves every operation a multiplication.
  [[nodiscard]] std::byte* row(std::size_t rank) const { return table + (rank << row_bits); }
  [[nodiscard]] Window& in(std::byte* of_rank, Address address) const {
    const Word column = address / ((Word{1} << kChunkBits) / sizeof(Window)) & column_mask;
    return *reinterpret_cast<Window*>(of_rank + column);
  }

  /// The sleepers of `rank`, or this node's own if that rank's are not mapped here.
  [[nodiscard]] Sleepers& sleepers_of(std::size_t rank) const {
    return *__atomic_load_n(&sleepers[rank], __ATOMIC_RELAXED);
  }

  std::size_t ranks = 0;
  std::byte* table = nullptr;
  Word row_bits = 0;
  Word column_mask = 0;
  Sleepers* const* sleepers = nullptr;
};

/// The record by which a `Local` tells whether its region or buffer still exists. Records are
/// reused but never freed, and none has the same key twice.
struct alignas(32) Registration {
  static constexpr int kUseBits = 21;

  /// The record that has or had `key`.
  static Registration* of(Key key) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<Registration*>((key >> kUseBits) * alignof(Registration));
  }

  Key key = 0;  ///< The record's address and a count of its uses; 0 while it is unused.
  std::uint64_t fabric_key = 0;
  Sleepers* sleepers = nullptr;
  bool is_inherited = false;  ///< It was in use when this process was forked.
};

/// True if the CPU may touch `place` directly.
[[gnu::always_inline]] inline bool is_registered(Place place) {
  if (place.key == 0) [[unlikely]] {
    return false;
  }
  return __atomic_load_n(&Registration::of(place.key)->key, __ATOMIC_RELAXED) == place.key;
}

/// A count that one thread raises, without a locked instruction, and that any thread may read.
class Tally {
 public:
  void add(std::uint64_t n = 1) {
#if defined(__x86_64__)
    asm("addq %1, %0" : "+m"(count_) : "er"(n) : "cc");  // compilers make three instructions of it
#else
    __atomic_store_n(&count_, count_ + n, __ATOMIC_RELAXED);
#endif
  }

  [[nodiscard]] std::uint64_t value() const { return __atomic_load_n(&count_, __ATOMIC_RELAXED); }

 private:
  std::uint64_t count_ = 0;
};

/// Counts one thread's operations to one peer. Those on a single word need no count of bytes.
struct alignas(64) Traffic {
  Tally word_puts;
  Tally word_gets;
  Tally atomics;
  Tally other_puts;
  Tally other_bytes_put;
  Tally other_gets;
  Tally other_bytes_got;
  /// That peer's row of the thread's `Windows`. An operation comes here anyway, to be counted.
  std::byte* row = nullptr;

  /// The operations that bring a value back.
  [[nodiscard]] Word reads() const {
    return word_gets.value() + other_gets.value() + atomics.value();
  }
};

/// The part of a thread's state that inline code touches.
struct ThreadState {
  /// The node on which this thread may take the inline path, or null. The next four fields are
  /// copies from its lane on that node. Another thread clears this when a node fails.
  const Node* direct = nullptr;
  Windows windows;
  Traffic* traffic = nullptr;
  std::uint32_t owner = 0;
  int index = 0;

  const Call* call = nullptr;  ///< The innermost call scope.
  std::uint32_t spins = 0;     ///< How many attempts a wait spins for; `base::Backoff` adapts it.
  int nothrow_depth = 0;       ///< Open `without_throwing` scopes.
  bool unfenced = true;        ///< A store to network memory may still be in the store buffer.
  bool changed = false;        ///< It has put, added or spawned in this `await` attempt.
  bool loaded = false;         ///< It has loaded network memory since a wait last cleared this.
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

/// True if this thread may take the inline path on `node`, which means that no rank has failed.
inline bool is_direct(const Node* node) {
  return __atomic_load_n(&this_thread.direct, __ATOMIC_RELAXED) == node;
}

/// Set permanently once the program has a plain pointer into network memory, since stores through
/// it do not set `unfenced`.
extern bool stores_are_untracked;

/// Call it between two attempts of a spinning loop.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Empties this core's store buffer.
inline void fence() {
  this_thread.unfenced = false;
#if defined(__x86_64__)
  // Several times cheaper than mfence. It targets the red zone's far end, so it delays no local.
  asm volatile("lock orl $0, -128(%%rsp)" ::: "memory", "cc");
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/// Empties the store buffer only if it may hold a store to network memory.
inline void fence_if_needed() {
  const bool untracked = __atomic_load_n(&stores_are_untracked, __ATOMIC_RELAXED);
  if (this_thread.unfenced || untracked) [[unlikely]] {  // a jump is nothing beside a fence
    fence();
  }
}

/// Call it after a store that emulates a NIC's write. Such a write becomes visible to all at once,
/// but if the target is this node, the store buffer would let this thread see it first.
inline void after_nic_write(bool to_own_node) {
  this_thread.unfenced = true;
  if (to_own_node) [[unlikely]] {
    fence();
  }
}

/// A word that this thread's CPU may access, the threads that a write to it wakes, and where this
/// thread counts the access.
struct DirectWord {
  Word* word = nullptr;
  Sleepers* sleepers = nullptr;
  Traffic* traffic = nullptr;
};

/// The word at `address`, or null if this thread must take the general path to it.
[[gnu::always_inline]] inline DirectWord direct_word(const Node* node, Address address) {
  if (!is_direct(node) || address >> kRankShift >= this_thread.windows.ranks) [[unlikely]] {
    return {};
  }
  Traffic& traffic = this_thread.traffic[address >> kRankShift];
  const Window& window = this_thread.windows.in(traffic.row, address);
  const std::uint64_t words = __atomic_load_n(&window.words, __ATOMIC_ACQUIRE);
  const std::uint64_t index = window.word_of(address);
  if (index >= words) [[unlikely]] {
    return {};
  }
  Word* word = reinterpret_cast<Word*>(window.base) + index;
  if (word == nullptr) __builtin_unreachable();
  return {word, window.sleepers, &traffic};
}

}  // namespace farside::detail
