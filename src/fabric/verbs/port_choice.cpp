#include "fabric/verbs/port_choice.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

constexpr std::uint16_t kFullMember = 0x8000;

/// The partitions of which the port is a full member. Two limited members cannot talk, so a limited
/// one would not even reach itself.
std::vector<int> usable_partitions(const PortInfo& port, const Settings& settings) {
  std::vector<int> indices;
  for (int index = 0; const std::uint16_t pkey : port.pkeys) {
    if (pkey > kFullMember && settings.pkey_index.value_or(index) == index)
      indices.push_back(index);
    ++index;
  }
  return indices;
}

std::string format_subnet(const Subnet& subnet) {
  constexpr int kIpv4Offset = 12;
  const bool ipv4 = is_ipv4(subnet.prefix);
  std::array<char, INET6_ADDRSTRLEN> text = {};
  inet_ntop(ipv4 ? AF_INET : AF_INET6, &subnet.prefix[ipv4 ? kIpv4Offset : 0], text.data(),
            text.size());
  return fmt::format("{}/{}", text.data(), subnet.bits - (ipv4 ? 8 * kIpv4Offset : 0));
}

/// A port and an address through which this node can reach one network.
struct Candidate {
  const DeviceInfo* device;
  const PortInfo* port;
  const GidInfo* gid;
  std::string network;
  int pkey_index = 0;
  bool routed = false;

  [[nodiscard]] bool is_local() const { return kind_of(*gid) >= GidKind::kLinkLocal; }
  [[nodiscard]] std::tuple<DeviceInfo::Family, GidKind, bool> preference() const {
    return {device->family, kind_of(*gid), routed};
  }
};

void add_candidates(std::vector<Candidate>& candidates, const DeviceInfo& device,
                    const PortInfo& port, const GidInfo& gid, const Settings& settings) {
  const auto add = [&](std::string network) -> Candidate& {
    return candidates.emplace_back(Candidate{&device, &port, &gid, std::move(network)});
  };
  const GidKind kind = kind_of(gid);
  if (kind == GidKind::kInfiniBand) {
    Subnet subnet = {.bits = 64};
    std::copy_n(gid.bytes.begin(), subnet.bits / 8, subnet.prefix.begin());
    for (const int index : usable_partitions(port, settings)) {
      add(fmt::format("InfiniBand on {} in partition {:#06x}", format_subnet(subnet),
                      port.pkeys[static_cast<std::size_t>(index)]))
          .pkey_index = index;
    }
  } else if (kind >= GidKind::kLinkLocal) {
    add(std::string(name_of(kind)));
  } else {
    if (gid.reachable.subnet) add("RoCE v2 on " + format_subnet(*gid.reachable.subnet));
    if (gid.reachable.beyond) add(fmt::format("routed {}", name_of(kind))).routed = true;
  }
}

/// Every candidate, and what is wrong with the devices and ports that have none.
struct Inventory {
  Inventory(std::span<const DeviceInfo> devices, const Settings& settings) {
    for (const DeviceInfo& device : devices) {
      if (const std::string why = why_unusable(device, settings); !why.empty()) {
        unusable.push_back(fmt::format("{} {}", device.name, why));
        continue;
      }
      for (const PortInfo& port : device.ports) add(device, port, settings);
    }
  }

  void add(const DeviceInfo& device, const PortInfo& port, const Settings& settings) {
    if (const std::string why = why_unusable(port, settings); !why.empty()) {
      unusable.push_back(fmt::format("{} port {} {}", device.name, port.number, why));
      return;
    }
    ++usable_ports;
    for (const GidInfo& gid : port.gids) {
      if (settings.gid_index.value_or(gid.index) != gid.index) continue;
      add_candidates(candidates, device, port, gid, settings);
    }
  }

  std::vector<Candidate> candidates;
  std::size_t usable_ports = 0;
  std::vector<std::string> unusable;
};

std::string explain(const Candidate& candidate, const Inventory& inventory,
                    const Settings& settings) {
  const std::size_t usable = inventory.usable_ports;
  std::string text = fmt::format(
      "{} port {} is {}{}; GID {} ({}) is {}", candidate.device->name, candidate.port->number,
      usable == 1 ? "the only usable port" : fmt::format("the best of {} usable ports", usable),
      settings.network ? " for the job's network, " + candidate.network : "", candidate.gid->index,
      name_of(kind_of(*candidate.gid)),
      settings.gid_index ? "what FARSIDE_VERBS_GID_INDEX names" : "its best address");
  for (const std::string& why : inventory.unusable) text += "; " + why;
  return text;
}

}  // namespace

GidKind kind_of(const GidInfo& gid) {
  if (gid.type == GidInfo::Type::kInfiniBand) return GidKind::kInfiniBand;
  if (gid.type == GidInfo::Type::kRoceV1) return GidKind::kRoceV1;
  if (is_ipv4(gid.bytes)) return GidKind::kIpv4;
  return is_link_local(gid.bytes) ? GidKind::kLinkLocal : GidKind::kGlobalIpv6;
}

std::string_view name_of(GidKind kind) {
  constexpr std::array kNames = {"InfiniBand", "RoCE v2, IPv4", "RoCE v2, global IPv6",
                                 "RoCE v2, link-local IPv6", "RoCE v1"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string why_unusable(const DeviceInfo& device, const Settings& settings) {
  using enum DeviceInfo::Family;
  if (settings.device && device.name != *settings.device) {
    return fmt::format("is not \"{}\", which FARSIDE_VERBS_DEVICE names", *settings.device);
  }
  if (!device.error.empty()) {
    return fmt::format("cannot be opened: {} (check access to /dev/infiniband)", device.error);
  }
  if (device.family == kEfa) return "is an EFA device, which has no reliable connections";
  if (device.family == kIwarp) return "is an iWARP device, which orders operations differently";
  if (device.family == kOther) return "is neither InfiniBand nor RoCE";
  if (!device.atomics || device.read_depth < 1) return "has no remote atomics";
  if (!device.strict_ordering)
    return "has only relaxed ordering, which lets writes pass each other";
  if (!device.fork_safe) {
    return "would lose writes after a fork, since the process registered memory before "
           "ibv_fork_init (set RDMAV_FORK_SAFE=1)";
  }
  if (device.ports.empty()) return "has no port";
  return {};
}

std::string why_unusable(const PortInfo& port, const Settings& settings) {
  if (settings.port && port.number != *settings.port) {
    return fmt::format("is not port {}, which FARSIDE_VERBS_PORT names", *settings.port);
  }
  if (!port.active) {
    return port.ethernet ? "is down (check the cable and `ip link`)"
                         : "is down (check the cable and the subnet manager)";
  }
  if (settings.gid_index &&
      std::ranges::count(port.gids, *settings.gid_index, &GidInfo::index) == 0) {
    return fmt::format("has no GID {}, which FARSIDE_VERBS_GID_INDEX names (see `ibv_devinfo -v`)",
                       *settings.gid_index);
  }
  if (port.gids.empty()) return "has no GID (give its network interface an IP address)";
  if (!port.ethernet && usable_partitions(port, settings).empty()) {
    return settings.pkey_index
               ? "is no full member of the partition that FARSIDE_VERBS_PKEY_INDEX names"
               : "is a full member of no partition (see the subnet manager's partitions)";
  }
  return {};
}

std::uint32_t network_id(std::string_view name) { return XXH32(name.data(), name.size(), 0); }

std::vector<PortChoice> best_ports(std::span<const DeviceInfo> devices, const Settings& settings) {
  if (devices.empty()) {
    throw ResourceError(
        "no RDMA device was found; install ibverbs-providers and load the card's driver, add a "
        "software device with `rdma link add rxe0 type rxe netdev INTERFACE`, or use --fabric shm");
  }
  Inventory inventory(devices, settings);
  std::vector<Candidate>& candidates = inventory.candidates;
  if (candidates.empty()) {
    throw ResourceError(fmt::format(
        "no usable RDMA port: {}; verbs needs an active InfiniBand or RoCE port, and --fabric shm "
        "needs none",
        fmt::join(inventory.unusable, "; ")));
  }
  std::ranges::stable_sort(candidates, {}, &Candidate::preference);
  // Every RoCE port has a link-local address, so having one does not show who shares its link.
  const bool best_is_local = candidates.front().is_local();
  std::set<std::string_view> networks;
  std::vector<PortChoice> best;
  for (const Candidate& candidate : candidates) {
    if ((candidate.is_local() && !best_is_local) || !networks.insert(candidate.network).second)
      continue;
    best.push_back({*candidate.device, *candidate.port, *candidate.gid, candidate.pkey_index,
                    candidate.network, explain(candidate, inventory, settings)});
  }
  return best;
}

PortChoice choose_port(std::span<const DeviceInfo> devices, const Settings& settings) {
  for (const PortChoice& choice : best_ports(devices, settings)) {
    if (!settings.network || network_id(choice.network) == *settings.network) return choice;
  }
  throw ResourceError("this node's port on the job's network has gone since the nodes met");
}

}  // namespace farside::fabric::verbs
