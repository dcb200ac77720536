#include "membership/sockets.hpp"

#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <unistd.h>

#include <cstring>

#include "farside/error.hpp"

namespace farside::membership {
namespace {

void require_secret_unless_private(const Address& address, std::string_view secret) {
  if (secret.empty() && !address.is_private()) {
    throw UsageError(
        fmt::format("{} is not loopback, so the job needs a secret; give every node the same "
                    "FARSIDE_SECRET, FARSIDE_SECRET_FILE or JobOptions::secret",
                    address.host()));
  }
}

void copy_host(const Address& address, void* to) {
  if (address.family() == AF_INET) {
    std::memcpy(to, &reinterpret_cast<const sockaddr_in*>(address.get())->sin_addr, 4);
  } else {
    std::memcpy(to, &reinterpret_cast<const sockaddr_in6*>(address.get())->sin6_addr, 16);
  }
}

}  // namespace

Socket listen_at(const Address& address, std::string_view secret) {
  require_secret_unless_private(address, secret);
  return base::listen_at(address);
}

Socket start_connecting(const Address& address, std::string_view secret) {
  require_secret_unless_private(address, secret);
  return base::start_connecting(address);
}

bool may_be_member(int socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return Address::near_end(socket).is_ip() ||
         (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid());
}

/// Looks up the other end's socket, as sock_diag(7) describes.
std::optional<bool> is_own_user(int socket) {
  const Address near = Address::near_end(socket);
  const Address far = Address::far_end(socket);
  if (!near.is_ip()) return may_be_member(socket);
  if (!far.is_ip()) return std::nullopt;
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {};
  request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  request.body.sdiag_family = static_cast<std::uint8_t>(far.family());
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = htons(static_cast<std::uint16_t>(far.port()));
  id.idiag_dport = htons(static_cast<std::uint16_t>(near.port()));
  copy_host(far, &id.idiag_src);
  copy_host(near, &id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply = {};
  const base::Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel && errno == EMFILE) base::throw_system_error("open a socket");
  send(kernel.get(), &request, sizeof request, 0);
  recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT);
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    if (!Address::far_end(socket).is_ip()) return std::nullopt;
    throw UsageError(
        "this kernel does not say which user a connection is from, so the job needs a secret; give "
        "every node the same FARSIDE_SECRET, FARSIDE_SECRET_FILE or JobOptions::secret");
  }
  // With no such connection, the lookup finds a listener on that port.
  if (reply.body.idiag_inode == 0 || reply.body.id.idiag_dport == 0) return std::nullopt;
  return reply.body.idiag_uid == geteuid();
}

bool is_remote(int socket) {
  const Address far = Address::far_end(socket);
  return !far.is_private() && far.host() != Address::near_end(socket).host();
}

}  // namespace farside::membership
