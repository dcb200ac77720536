// Runs of bits in an array of words, for the allocators that keep a bit for each granule.

#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "farside/types.hpp"

namespace farside::bitmap {

inline constexpr std::size_t kWordBits = 64;

constexpr std::size_t words_for(std::size_t bits) { return (bits + kWordBits - 1) / kWordBits; }

/// Those of the bits from `start` up to `end` that lie in `word`. At least one must.
constexpr Word mask_in(std::size_t word, std::size_t start, std::size_t end) {
  const std::size_t first = std::max(start, word * kWordBits);
  const std::size_t count = std::min(end, (word + 1) * kWordBits) - first;
  return ~Word{0} >> (kWordBits - count) << first % kWordBits;
}

/// The first bit from `from` that is `set`, or `end`.
inline std::size_t next_bit(std::span<const Word> bits, bool set, std::size_t from,
                            std::size_t end) {
  for (; from < end; from += kWordBits - from % kWordBits) {
    const Word rest = (set ? bits[from / kWordBits] : ~bits[from / kWordBits]) >> from % kWordBits;
    if (rest != 0) return std::min(end, from + static_cast<std::size_t>(std::countr_zero(rest)));
  }
  return end;
}

}  // namespace farside::bitmap
