// Runs of bits in an array of words. A bit stands for a granule, the unit of allocation.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "farside/types.hpp"

namespace farside::allocator {

inline constexpr std::size_t kWordBits = 64;

constexpr std::size_t words_for(std::size_t bits) { return (bits + kWordBits - 1) / kWordBits; }

/// Consecutive granules.
struct Extent {
  static constexpr Extent between(std::size_t start, std::size_t end) {
    return {static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(end - start)};
  }

  [[nodiscard]] constexpr std::size_t end() const { return std::size_t{start} + granules; }

  // The words of a bitmap that the extent covers, and its bits in one of those words.

  [[nodiscard]] constexpr std::size_t first_word() const { return start / kWordBits; }
  [[nodiscard]] constexpr std::size_t end_word() const { return words_for(end()); }
  [[nodiscard]] constexpr Extent part_in(std::size_t word) const {
    return between(std::max<std::size_t>(start, word * kWordBits),
                   std::min(end(), (word + 1) * kWordBits));
  }
  [[nodiscard]] constexpr Word mask_in(std::size_t word) const {
    const Extent part = part_in(word);
    return ~Word{0} >> (kWordBits - part.granules) << part.start % kWordBits;
  }

  std::uint32_t start = 0;
  std::uint32_t granules = 0;
};

/// The index of the first bit from `from` on whose value is `set`, or `end` if there is none.
inline std::size_t next_bit(std::span<const Word> bits, bool set, std::size_t from,
                            std::size_t end) {
  for (; from < end; from += kWordBits - from % kWordBits) {
    const Word rest = (set ? bits[from / kWordBits] : ~bits[from / kWordBits]) >> from % kWordBits;
    if (rest != 0) return std::min(end, from + static_cast<std::size_t>(std::countr_zero(rest)));
  }
  return end;
}

}  // namespace farside::allocator
