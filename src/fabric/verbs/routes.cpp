#include "fabric/verbs/routes.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/system.hpp"

namespace farside::fabric::verbs {
namespace {

constexpr int kAddressBits = 128;
constexpr std::size_t kIpv4Offset = 12;
constexpr Subnet kIpv4 = {{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, 96};
constexpr Subnet kLinkLocal = {{0xfe, 0x80}, 10};

std::optional<Route> parse_route(nlmsghdr& message) {
  auto* header = static_cast<rtmsg*>(NLMSG_DATA(&message));
  if (header->rtm_type != RTN_UNICAST && header->rtm_type != RTN_LOCAL) return std::nullopt;
  if (header->rtm_family != AF_INET && header->rtm_family != AF_INET6) return std::nullopt;
  Route route = {.to = {}, .ipv4 = header->rtm_family == AF_INET};
  if (route.ipv4) route.to = kIpv4;
  route.to.bits += header->rtm_dst_len;
  if (header->rtm_type == RTN_LOCAL && route.to.bits == kAddressBits) return std::nullopt;

  const std::span destination = std::span(route.to.prefix).subspan(route.ipv4 ? kIpv4Offset : 0);
  std::size_t left = RTM_PAYLOAD(&message);
  for (rtattr* field = RTM_RTA(header); RTA_OK(field, left); field = RTA_NEXT(field, left)) {
    const int type = field->rta_type;
    if (type == RTA_DST) std::memcpy(destination.data(), RTA_DATA(field), destination.size());
    if (type == RTA_OIF) std::memcpy(&route.interface, RTA_DATA(field), sizeof route.interface);
    if (type == RTA_GATEWAY || type == RTA_VIA) route.has_gateway = true;
  }
  return route;
}

}  // namespace

bool Subnet::contains(const Address& address) const {
  for (int bit = 0; bit < bits; ++bit) {
    const auto byte = static_cast<std::size_t>(bit / 8);
    if (((prefix.at(byte) ^ address.at(byte)) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool is_ipv4(const Address& address) { return kIpv4.contains(address); }
bool is_link_local(const Address& address) { return kLinkLocal.contains(address); }

std::vector<Route> read_routes() {
  const base::Descriptor kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  struct {
    nlmsghdr header;
    rtmsg filter;
  } request = {};
  request.header.nlmsg_len = sizeof request;
  request.header.nlmsg_type = RTM_GETROUTE;
  request.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  if (send(kernel.get(), &request, sizeof request, 0) < 0) return {};

  constexpr std::size_t kLargestReply = std::size_t{32} * 1024;
  std::vector<nlmsghdr> reply(kLargestReply / sizeof(nlmsghdr));
  for (std::vector<Route> routes;;) {
    ssize_t left = recv(kernel.get(), reply.data(), kLargestReply, 0);
    if (left < 0 && errno == EINTR) continue;
    if (left <= 0) return {};
    for (nlmsghdr* next = reply.data(); NLMSG_OK(next, left); next = NLMSG_NEXT(next, left)) {
      if (next->nlmsg_type != RTM_NEWROUTE) return routes;
      if (const std::optional<Route> route = parse_route(*next)) routes.push_back(*route);
    }
  }
}

Reachable reachable_from(const Address& address, std::uint32_t interface,
                         std::span<const Route> routes) {
  Reachable reachable = {.beyond = false};
  for (const Route& route : routes) {
    if (route.ipv4 != is_ipv4(address) || is_link_local(route.to.prefix)) continue;
    if (route.interface != interface && route.interface != 0) continue;
    if (route.has_gateway || route.interface == 0 || !route.to.contains(address)) {
      reachable.beyond = true;
    } else if (route.to.bits != kAddressBits &&
               route.to.bits > reachable.subnet.value_or(Subnet{}).bits) {
      reachable.subnet = route.to;
    }
  }
  if (!reachable.subnet) reachable.beyond = true;
  return reachable;
}

}  // namespace farside::fabric::verbs
