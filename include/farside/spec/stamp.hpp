#pragma once

// Stamps, after the Mowgli framework (Ambal et al., POPL 2026). docs/specifications.md has the
// table.

#include <cstdint>
#include <string>

#include "farside/types.hpp"

namespace farside::spec {

/// A kind of effect that a call has. It decides what stays in program order around that effect.
struct Stamp {
  enum class Kind : std::uint8_t {
    kCpuRead,
    kCpuWrite,
    kCpuAtomic,
    kMemoryFence,
    kWait,
    kNicLocalRead,
    kNicRemoteWrite,
    kNicAtomicRead,
    kNicRemoteRead,
    kNicLocalWrite,
    kRemoteFence,
    kGlobalFence,
  };
  static constexpr Rank kEveryNode = -1;

  Kind kind;
  Rank node = kEveryNode;  ///< The target node of a NIC's stamp, of RF or of GF.

  /// The same kind towards one node: `NRW(2)`.
  constexpr Stamp operator()(Rank towards) const { return {kind, towards}; }

  friend bool operator==(Stamp, Stamp) = default;
};

// NOLINTBEGIN(readability-identifier-naming): the papers' names
inline constexpr Stamp CR = {Stamp::Kind::kCpuRead};
inline constexpr Stamp CW = {Stamp::Kind::kCpuWrite};
inline constexpr Stamp CAS = {Stamp::Kind::kCpuAtomic};
inline constexpr Stamp MF = {Stamp::Kind::kMemoryFence};
inline constexpr Stamp WT = {Stamp::Kind::kWait};
inline constexpr Stamp NLR = {Stamp::Kind::kNicLocalRead};
inline constexpr Stamp NRW = {Stamp::Kind::kNicRemoteWrite};
inline constexpr Stamp NAR = {Stamp::Kind::kNicAtomicRead};
inline constexpr Stamp NRR = {Stamp::Kind::kNicRemoteRead};
inline constexpr Stamp NLW = {Stamp::Kind::kNicLocalWrite};
inline constexpr Stamp RF = {Stamp::Kind::kRemoteFence};
inline constexpr Stamp GF = {Stamp::Kind::kGlobalFence};
// NOLINTEND(readability-identifier-naming)

/// Whether program order is preserved from a stamp of one call to a stamp of a later one.
bool is_preserved(Stamp earlier, Stamp later);

/// "CR", "NRW(2)".
std::string to_string(Stamp stamp);

}  // namespace farside::spec
