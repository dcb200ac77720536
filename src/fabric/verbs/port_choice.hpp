#pragma once

// Choosing a port. These functions look at nothing but their arguments.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/verbs/device_info.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::fabric::verbs {

/// What sort of address a GID is, from the most to the least preferred.
enum class GidKind : std::uint8_t { kInfiniBand, kIpv4, kGlobalIpv6, kLinkLocal, kRoceV1 };

GidKind kind_of(const GidInfo& gid);
std::string_view name_of(GidKind kind);

/// Why a device or a port cannot be used, worded to follow its name. Empty if it can be used.
std::string why_unusable(const DeviceInfo& device, const Settings& settings);
std::string why_unusable(const PortInfo& port, const Settings& settings);

/// The device, port, address and partition that a node uses.
struct PortChoice {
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

/// The best port for each network that `settings` allow, best first: a card before Soft-RoCE, then
/// by `GidKind`, then a subnet before the routed network, then in the order listed. Addresses that
/// pass no router count only if there is no other. Throws ResourceError, with what is wrong with
/// each device, if no port is usable.
std::vector<PortChoice> best_ports(std::span<const DeviceInfo> devices, const Settings& settings);

/// The entry of `best_ports` for `settings.network`, or the best one if that is unset.
PortChoice choose_port(std::span<const DeviceInfo> devices, const Settings& settings);

}  // namespace farside::fabric::verbs
