#include "base/words.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace farside::base {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);

std::size_t past_word(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kWord;
}

void move_words(std::byte* to, const std::byte* from, std::size_t words) {
#if defined(__x86_64__)
  // memcpy stores some bytes twice and promises nothing about words. A string move of quadwords
  // keeps each whole, and is as fast once its start-up is paid for.
  if (words >= kLongCopyBytes / kWord) {
    asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
    return;
  }
#endif
  for (; words > 0; --words, to += kWord, from += kWord) move_one<std::uint64_t>(to, from);
}

/// Copies in pieces that are naturally aligned at `anchor`, which is `to` or `from`.
void copy_anchored(std::byte* to, const std::byte* from, std::size_t size,
                   const std::byte* anchor) {
  for (std::size_t done = 0; done < size;) {
    const std::size_t left = size - done;
    const std::size_t skew = past_word(anchor + done);
    if (skew == 0 && left >= kWord) {
      move_words(to + done, from + done, left / kWord);
      done += left / kWord * kWord;
    } else if (skew % 4 == 0 && left >= 4) {
      move_one<std::uint32_t>(to + done, from + done);
      done += 4;
    } else if (skew % 2 == 0 && left >= 2) {
      move_one<std::uint16_t>(to + done, from + done);
      done += 2;
    } else {
      move_one<std::uint8_t>(to + done, from + done);
      done += 1;
    }
  }
}

/// The two sides' words do not line up: read whole ones into a buffer, write whole ones out of it.
void copy_skewed(std::byte* to, const std::byte* from, std::size_t size) {
  constexpr std::size_t kChunk = 4096;
  std::array<std::byte, kChunk + kWord> buffer;
  std::size_t held = 0;
  while (size > 0) {
    const std::size_t taken = std::min(size, kChunk - past_word(from));
    copy_anchored(buffer.data() + held, from, taken, from);
    from += taken;
    size -= taken;
    held += taken;

    const std::size_t kept = size == 0 ? 0 : past_word(to + held);
    copy_anchored(to, buffer.data(), held - kept, to);
    to += held - kept;
    std::memmove(buffer.data(), buffer.data() + held - kept, kept);
    held = kept;
  }
}

}  // namespace

void copy_words(void* to, const void* from, std::size_t size, Shared shared) {
  auto* destination = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  if (shared == Shared::kBoth && past_word(destination) != past_word(source)) {
    copy_skewed(destination, source, size);
  } else {
    copy_anchored(destination, source, size, shared == Shared::kSource ? source : destination);
  }
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
}

}  // namespace farside::base
