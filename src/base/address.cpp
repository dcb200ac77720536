#include "base/address.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <memory>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::base {
namespace {

/// An abstract Unix socket has a zero byte before its name.
constexpr std::size_t kNameOffset = offsetof(sockaddr_un, sun_path) + 1;

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

Address end_of(int socket, decltype(getsockname) ask) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return {address, ask(socket, address, &size) == 0 ? size : 0};
}

}  // namespace

HostAndPort split_host_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view digits = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  int port = 0;
  const char* last = digits.data() + digits.size();
  if (std::from_chars(digits.data(), last, port).ptr != last || port < 1 || port > 65535 ||
      host.find_first_of(bracketed ? " @/[]" : " @/[]:") != std::string_view::npos) {
    throw UsageError(
        fmt::format("\"{}\" cannot be a rendezvous; set JobOptions::rendezvous or "
                    "FARSIDE_RENDEZVOUS to host:port, [IPv6 address]:port, or :port for loopback",
                    text));
  }
  return {std::string(host.empty() ? "127.0.0.1" : host), port};
}

Address::Address(const sockaddr* address, socklen_t size) : size_(size) {
  std::memcpy(&storage_, address, size);
}

std::vector<Address> Address::resolve(std::string_view text) {
  if (text.starts_with('@')) {
    sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = {}};
    const std::size_t size = text.copy(&name.sun_path[1], sizeof name.sun_path - 1, 1);
    return {{reinterpret_cast<sockaddr*>(&name), static_cast<socklen_t>(kNameOffset + size)}};
  }
  const auto [host, port] = split_host_port(text);
  addrinfo wanted = {};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<Address> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    found.push_back(Address(each->ai_addr, each->ai_addrlen).with_port(port));
  }
  return found;
}

std::vector<Address> Address::of_interfaces(std::string_view name) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) base::throw_system_error("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Address> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != family) continue;
      const Address address(each->ifa_addr,
                            family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
      if ((each->ifa_flags & IFF_UP) == 0 || address.host().starts_with("fe80:")) continue;
      if (name.empty() ? !address.is_private() : name == each->ifa_name || name == address.host()) {
        found.push_back(address);
      }
    }
    if (!found.empty()) break;
  }
  return found;
}

Address Address::near_end(int socket) { return end_of(socket, getsockname); }

Address Address::far_end(int socket) { return end_of(socket, getpeername); }

bool Address::is_private() const {
  return !is_ip() || host().starts_with("127.") || host() == "::1";
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> text = {};
  if (is_ip()) getnameinfo(get(), size_, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

int Address::port() const { return ntohs(reinterpret_cast<const sockaddr_in*>(get())->sin_port); }

Address Address::with_port(int port) const {
  Address result = *this;
  const std::uint16_t big = htons(static_cast<std::uint16_t>(port));
  std::memcpy(reinterpret_cast<char*>(&result.storage_) + offsetof(sockaddr_in, sin_port), &big,
              sizeof big);
  return result;
}

std::string Address::to_string() const {
  if (family() == AF_INET) return fmt::format("{}:{}", host(), port());
  if (family() == AF_INET6) return fmt::format("[{}]:{}", host(), port());
  const std::string_view bytes(reinterpret_cast<const char*>(get()), size_);
  return fmt::format("@{}", bytes.substr(std::min(kNameOffset, bytes.size())));
}

}  // namespace farside::base
