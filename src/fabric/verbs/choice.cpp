#include "fabric/verbs/choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

const GidInfo& best_gid(const PortInfo& port, const Settings& settings) {
  return settings.gid_index ? *std::ranges::find(port.gids, *settings.gid_index, &GidInfo::index)
                            : *std::ranges::min_element(port.gids, {}, kind_of);
}

std::pair<DeviceInfo::Family, GidKind> preference(const Choice& choice) {
  return {choice.device.family, kind_of(choice.gid)};
}

std::string explain(const Choice& choice, std::size_t usable, const Settings& settings) {
  return fmt::format(
      "{} port {} is {}; GID {} ({}) is {}", choice.device.name, choice.port.number,
      usable == 1 ? "the only usable port" : fmt::format("the best of {} usable ports", usable),
      choice.gid.index, name_of(kind_of(choice.gid)),
      settings.gid_index ? "what FARSIDE_VERBS_GID_INDEX names" : "its best address");
}

}  // namespace

GidKind kind_of(const GidInfo& gid) {
  constexpr std::array<std::uint8_t, 12> kIpv4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (gid.type == GidInfo::Type::kInfiniBand) return GidKind::kInfiniBand;
  if (gid.type == GidInfo::Type::kRoceV1) return GidKind::kRoceV1;
  if (std::equal(kIpv4Prefix.begin(), kIpv4Prefix.end(), gid.bytes.begin())) return GidKind::kIpv4;
  const bool link_local = gid.bytes[0] == 0xfe && (gid.bytes[1] & 0xc0) == 0x80;
  return link_local ? GidKind::kLinkLocal : GidKind::kGlobalIpv6;
}

std::string_view name_of(GidKind kind) {
  constexpr std::array kNames = {"InfiniBand", "RoCE v2, IPv4", "RoCE v2, global IPv6",
                                 "RoCE v2, link-local IPv6", "RoCE v1"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string objection(const DeviceInfo& device, const Settings& settings) {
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
  if (device.ports.empty()) return "has no port";
  return {};
}

std::string objection(const PortInfo& port, const Settings& settings) {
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
  return {};
}

Choice choose(std::span<const DeviceInfo> devices, const Settings& settings) {
  if (devices.empty()) {
    throw ResourceError(
        "no RDMA device was found; install ibverbs-providers and load the card's driver, add a "
        "software device with `rdma link add rxe0 type rxe netdev INTERFACE`, or use --fabric shm");
  }
  std::vector<Choice> usable;
  std::vector<std::string> unusable;
  for (const DeviceInfo& device : devices) {
    if (const std::string why = objection(device, settings); !why.empty()) {
      unusable.push_back(fmt::format("{} {}", device.name, why));
      continue;
    }
    for (const PortInfo& port : device.ports) {
      if (const std::string why = objection(port, settings); !why.empty()) {
        unusable.push_back(fmt::format("{} port {} {}", device.name, port.number, why));
      } else {
        usable.push_back({device, port, best_gid(port, settings), {}});
      }
    }
  }
  if (usable.empty()) {
    throw ResourceError(fmt::format(
        "no usable RDMA port: {}; verbs needs an active InfiniBand or RoCE port, and --fabric shm "
        "needs none",
        fmt::join(unusable, "; ")));
  }
  Choice best = *std::ranges::min_element(usable, {}, preference);
  best.reason = explain(best, usable.size(), settings);
  for (const std::string& why : unusable) best.reason += "; " + why;
  return best;
}

}  // namespace farside::fabric::verbs
