#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "fabric/verbs/settings.hpp"
#include "fabric/verbs/survey.hpp"

namespace farside::fabric::verbs {

/// What sort of address a GID is, from the most to the least preferred.
enum class GidKind : std::uint8_t { kInfiniBand, kIpv4, kGlobalIpv6, kLinkLocal, kRoceV1 };

GidKind kind_of(const GidInfo& gid);
std::string_view name_of(GidKind kind);

/// Why a device or a port cannot be used, to follow its name; empty if it can.
std::string objection(const DeviceInfo& device, const Settings& settings);
std::string objection(const PortInfo& port, const Settings& settings);

/// Where a node sends from.
struct Choice {
  DeviceInfo device;
  PortInfo port;
  GidInfo gid;
  std::string reason;  ///< One line for a person: what was chosen, why, and what was unusable.
};

/// The best that `settings` allow: a card before Soft-RoCE, then by `GidKind`, then the first.
/// Looks at nothing but its arguments. Throws ResourceError, with what is wrong with each device.
Choice choose(std::span<const DeviceInfo> devices, const Settings& settings);

}  // namespace farside::fabric::verbs
