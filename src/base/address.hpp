#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

namespace farside::base {

/// A socket address. As text it is "host:port", "[v6 address]:port", ":port" for loopback, or
/// "@name" for an abstract Unix socket, which has no file.
class Address {
 public:
  Address(const sockaddr* address, socklen_t size);

  /// Returns nothing if the name does not resolve now. Throws UsageError if `text` is malformed.
  static std::vector<Address> resolve(std::string_view text);

  /// The addresses of the interface with that name or address; with no name, of every interface
  /// that is up, except loopback. IPv6 only where there is no IPv4. The ports are 0.
  static std::vector<Address> of_interfaces(std::string_view name = {});

  /// The two ends of a socket. The far end of one that is not connected has no family.
  static Address near_end(int socket);
  static Address far_end(int socket);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }
  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] bool is_ip() const { return family() == AF_INET || family() == AF_INET6; }

  /// Whether only this machine can reach it.
  [[nodiscard]] bool is_private() const;

  /// The numeric IP address, or nothing for a Unix socket.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] int port() const;
  [[nodiscard]] Address with_port(int port) const;
  [[nodiscard]] std::string to_string() const;

 private:
  sockaddr_storage storage_ = {};
  socklen_t size_;
};

struct HostAndPort {
  std::string host;
  int port = 0;
};

/// Throws UsageError unless `text` is a host and a port from 1 to 65535.
HostAndPort split_host_port(std::string_view text);

}  // namespace farside::base
