#pragma once

// Copies to and from network memory that never tear an aligned word.

#include <cstddef>
#include <cstdint>

namespace farside::base {

/// Which side of a copy is network memory, which others may touch meanwhile.
enum class Shared : unsigned char { kSource, kDestination, kBoth };

/// As memcpy, but the part of a shared side that lies in one aligned word is one atomic access.
/// The words go in any order, as in a put or a get.
void copy_words(void* to, const void* from, std::size_t size, Shared shared);

/// The same in ascending order, as in a CPU's load from network memory and its store to it.
void load_words(void* to, const void* from, std::size_t size);
void store_words(void* to, const void* from, std::size_t size);

/// One load and one store, whatever the alignment of the side that is not shared. Threads race on
/// network memory by design, as a NIC does, so ThreadSanitizer is not to watch it.
template <class Piece>
[[gnu::no_sanitize_thread]] void move_one(std::byte* to, const std::byte* from) {
  using Unaligned [[gnu::may_alias, gnu::aligned(1)]] = Piece;
  *reinterpret_cast<volatile Unaligned*>(to) = *reinterpret_cast<const volatile Unaligned*>(from);
}

/// From this size on, `rep movsq` is worth its start-up cost.
inline constexpr std::size_t kLongCopyBytes = 512;

/// True if the `size` bytes at address `shared` are aligned words, too few to be worth a call.
inline bool is_few_words(std::uintptr_t shared, std::size_t size) {
  return (shared | size) % sizeof(std::uint64_t) == 0 && size < kLongCopyBytes;
}

/// Does the job of any of the three copies above, inline, if `is_few_words`.
inline void copy_few_words(void* to, const void* from, std::size_t size) {
  __atomic_thread_fence(__ATOMIC_RELEASE);
#pragma GCC unroll 8
  for (std::size_t done = 0; done != size; done += sizeof(std::uint64_t)) {
    move_one<std::uint64_t>(static_cast<std::byte*>(to) + done,
                            static_cast<const std::byte*>(from) + done);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

}  // namespace farside::base
