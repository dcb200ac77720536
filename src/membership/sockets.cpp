#include "membership/sockets.hpp"

#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "farside/error.hpp"

namespace farside::membership {
namespace {

template <class Use>
Socket open_socket(const Address& address, std::string_view secret, Use use) {
  if (secret.empty() && !address.is_private()) {
    throw UsageError(
        fmt::format("{} is not loopback, so the job needs a secret; give every node the same "
                    "FARSIDE_SECRET, FARSIDE_SECRET_FILE or JobOptions::secret",
                    address.host()));
  }
  Socket fd(
      [&] { return socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
  if (!fd && errno != EAFNOSUPPORT) base::throw_system_error("open a socket");
  if (!fd) return {};
  if (address.is_ip()) {
    const int on = 1;
    setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // accepted ones inherit it
  }
  return use(fd.get()) ? std::move(fd) : Socket();
}

epoll_event interest(std::int64_t tag, bool output) {
  return {.events = output ? EPOLLIN | EPOLLOUT : EPOLLIN,
          .data = {.u64 = static_cast<std::uint64_t>(tag)}};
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
  return open_socket(address, secret, [&](int fd) {
    return bind(fd, address.get(), address.size()) == 0 && listen(fd, SOMAXCONN) == 0;
  });
}

Socket start_connecting(const Address& address, std::string_view secret) {
  return open_socket(address, secret, [&](int fd) {
    return connect(fd, address.get(), address.size()) == 0 || errno == EINPROGRESS;
  });
}

Socket accept_from(const Socket& listener) {
  return Socket([&] { return accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC); });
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

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) base::throw_system_error("watch the other nodes");
}

void Poller::watch(int fd, std::int64_t tag) {
  epoll_event event = interest(tag, false);
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    base::throw_system_error("watch the other nodes");
  }
}

void Poller::watch_output(int fd, std::int64_t tag, bool wanted) {
  epoll_event event = interest(tag, wanted);
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
}

void Poller::forget(int fd) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr); }

std::vector<Poller::Event> Poller::wait_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  std::array<epoll_event, 64> ready;
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(),
                               static_cast<int>(std::clamp<std::int64_t>(left, 0, 60'000)));
  std::vector<Event> events;
  for (const epoll_event& event : std::span(ready).first(static_cast<size_t>(std::max(count, 0)))) {
    events.push_back({static_cast<std::int64_t>(event.data.u64), (event.events & EPOLLOUT) != 0});
  }
  return events;
}

}  // namespace farside::membership
