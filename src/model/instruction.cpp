#include "model/instruction.hpp"

#include <bit>

namespace farside::model {

std::uint64_t Instruction::fingerprint() const {
  auto hash = static_cast<std::uint64_t>(op);
  const auto mix = [&](std::uint64_t part) {
    hash = std::rotl(hash * 0x9e37'79b9'7f4a'7c15, 29) + part;
  };
  mix(std::uint64_t{tag} << 32 | argument);
  mix(static_cast<std::uint64_t>(peer));
  mix(update.operand);
  mix(update.expected);
  const auto mix_all = [&](std::span<const Access> list) {
    for (const Access& access : list) {
      mix(access.location);
      if (!padded) mix(access.value);
    }
  };
  mix_all(reads);
  mix_all(writes);
  mix_all(results);
  for (const std::uint32_t ordinal : awaited) mix(ordinal);
  return hash;
}

}  // namespace farside::model
