#pragma once

// RoCE v2 follows the kernel's IP routes, so they tell which addresses a port can reach.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace farside::fabric::verbs {

/// An IPv6 address, or an IPv4 address mapped into one, as in a GID.
using Address = std::array<std::uint8_t, 16>;

/// The addresses that start with the first `bits` of `prefix`.
struct Subnet {
  Address prefix = {};
  int bits = 0;

  [[nodiscard]] bool contains(const Address& address) const;
};

/// One entry of the kernel's routing tables.
struct Route {
  Subnet to;
  bool ipv4 = true;
  std::uint32_t interface = 0;  ///< 0 if it has several.
  bool has_gateway = false;
};

/// The routes of every table. Empty if the kernel does not tell.
std::vector<Route> read_routes();

/// What an address of this machine reaches.
struct Reachable {
  std::optional<Subnet> subnet = {};
  bool beyond = true;  ///< Its interface has a route to other subnets, or nothing is known.
};

Reachable reachable_from(const Address& address, std::uint32_t interface,
                         std::span<const Route> routes);

bool is_ipv4(const Address& address);
bool is_link_local(const Address& address);

}  // namespace farside::fabric::verbs
