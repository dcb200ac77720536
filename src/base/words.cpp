#include "base/words.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace farside::base {
namespace {

using Word = std::uint64_t;
constexpr std::size_t kWord = sizeof(Word);

enum class Order : unsigned char { kAny, kAscending };

std::size_t word_offset(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kWord;
}

// A piece is a range inside one aligned word. In memory that the user registered, the rest of that
// word may be another object's. It is on the same page and never changes here, but a sanitizer
// would report the access.

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] Word load_word_around(
    const std::byte* piece) {
  return __atomic_load_n(reinterpret_cast<const Word*>(piece - word_offset(piece)),
                         __ATOMIC_RELAXED);
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] void replace_in_word(std::byte* piece,
                                                                           Word mask, Word bits) {
  auto* word = reinterpret_cast<Word*>(piece - word_offset(piece));
  Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old, (old & ~mask) | bits, true, __ATOMIC_ACQ_REL,
                                      __ATOMIC_RELAXED)) {
  }
}

/// Moves a piece whose size or alignment no single instruction handles.
void move_odd_piece(std::byte* to, const std::byte* from, std::size_t size, Shared shared) {
  static_assert(std::endian::native == std::endian::little);
  const Word mask = (Word{1} << 8 * size) - 1;
  Word bits = 0;
  if (shared == Shared::kDestination) {
    for (std::size_t at = 0; at < size; ++at) bits |= std::to_integer<Word>(from[at]) << 8 * at;
  } else {
    bits = load_word_around(from) >> 8 * word_offset(from) & mask;
  }
  if (shared == Shared::kSource) {
    for (std::size_t at = 0; at < size; ++at) to[at] = static_cast<std::byte>(bits >> 8 * at);
  } else {
    replace_in_word(to, mask << 8 * word_offset(to), bits << 8 * word_offset(to));
  }
}

/// Moves less than a word. On the shared side, the piece starts `skew` bytes into its word.
void move_piece(std::byte* to, const std::byte* from, std::size_t size, std::size_t skew,
                Shared shared) {
  if (size == 1) return move_one<std::uint8_t>(to, from);
  if (size == 2 && skew % 2 == 0) return move_one<std::uint16_t>(to, from);
  if (size == 4 && skew % 4 == 0) return move_one<std::uint32_t>(to, from);
  move_odd_piece(to, from, size, shared);
}

void move_words(std::byte* to, const std::byte* from, std::size_t words,
                [[maybe_unused]] Order order) {
#if defined(__x86_64__)
  // memcpy stores some bytes twice and promises nothing about words. A string move of quadwords
  // keeps each whole, though not in order, and is as fast once its start-up is paid for.
  if (order == Order::kAny && words >= kLongCopyBytes / kWord) {
    asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
    return;
  }
#endif
#pragma GCC unroll 8
  for (; words > 0; --words, to += kWord, from += kWord) move_one<Word>(to, from);
}

/// If both sides are shared, their words must line up.
void copy_lined_up(std::byte* to, const std::byte* from, std::size_t size, Shared shared,
                   Order order = Order::kAny) {
  const std::size_t skew = word_offset(shared == Shared::kSource ? from : to);
  const std::size_t head = std::min(size, (kWord - skew) % kWord);
  const std::size_t tail = (size - head) % kWord;
  if (head != 0) move_piece(to, from, head, skew, shared);
  move_words(to + head, from + head, (size - head) / kWord, order);
  if (tail != 0) move_piece(to + size - tail, from + size - tail, tail, 0, shared);
}

/// For sides whose words do not line up: reads whole words into a buffer, and writes whole words
/// out.
void copy_skewed(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr std::size_t kChunk = 4096;
  std::array<std::byte, kChunk + kWord> buffer;
  std::size_t held = 0;
  while (size > 0) {
    const std::size_t taken = std::min(size, kChunk - word_offset(from));
    copy_lined_up(buffer.data() + held, from, taken, Shared::kSource);
    from += taken;
    size -= taken;
    held += taken;

    const std::size_t kept = size == 0 ? 0 : word_offset(to + held);
    copy_lined_up(to, buffer.data(), held - kept, Shared::kDestination);
    to += held - kept;
    std::memmove(buffer.data(), buffer.data() + held - kept, kept);
    held = kept;
  }
}

void copy(void* to, const void* from, std::size_t size, Shared shared, Order order) {
  auto* destination = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (shared == Shared::kBoth && word_offset(destination) != word_offset(source)) {
    copy_skewed(destination, source, size);
  } else {
    copy_lined_up(destination, source, size, shared, order);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

}  // namespace

void copy_words(void* to, const void* from, std::size_t size, Shared shared) {
  copy(to, from, size, shared, Order::kAny);
}

void load_words(void* to, const void* from, std::size_t size) {
  copy(to, from, size, Shared::kSource, Order::kAscending);
}

void store_words(void* to, const void* from, std::size_t size) {
  copy(to, from, size, Shared::kDestination, Order::kAscending);
}

}  // namespace farside::base
