#pragma once

#include <bit>
#include <cstdint>

namespace farside::checker {

/// Mixes a part into a hash that is the same in every process.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t part) {
  // `hash` is spread first, or small numbers on the two sides would cancel.
  return std::rotl((~hash * 0xd6e8'feb8'6659'fd93 + part) * 0x9e37'79b9'7f4a'7c15, 31);
}

/// Enough of a hash to name something in a replay token.
constexpr std::uint64_t shorten(std::uint64_t hash) { return static_cast<std::uint32_t>(hash); }

}  // namespace farside::checker
