#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  int pkey_index = 0;
  /// Ports whose networks have the same name reach each other, such as "RoCE v2 on 10.1.0.0/16".
  std::string network;
  std::string reason;  ///< One line for a person: what was chosen, why, and what was unusable.
};

/// The short form of a network's name, which nodes tell each other.
std::uint32_t network_id(std::string_view name);

/// The best way onto each network that `settings` allow, best first: a card before Soft-RoCE, then
/// by `GidKind`, then a subnet before what is routed, then the first. Addresses that pass no router
/// count only if the best is one. Looks at nothing but its arguments. Throws ResourceError if
/// there is none, with what is wrong with each device.
std::vector<Choice> choices(std::span<const DeviceInfo> devices, const Settings& settings);

/// The one of those on `settings.network`, or else the best.
Choice choose(std::span<const DeviceInfo> devices, const Settings& settings);

}  // namespace farside::fabric::verbs
