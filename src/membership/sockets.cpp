#include "membership/sockets.hpp"

#include <fmt/core.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "farside/error.hpp"

namespace farside::membership {
namespace {

template <class Use>
base::Descriptor open_socket(const Address& address, std::string_view secret, Use use) {
  if (secret.empty() && !address.is_private()) {
    throw UsageError(
        fmt::format("{} is not loopback, so the job needs a secret; give every node the same "
                    "FARSIDE_SECRET, FARSIDE_SECRET_FILE or JobOptions::secret",
                    address.host()));
  }
  base::Descriptor fd(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd && errno != EAFNOSUPPORT) base::throw_system_error("open a socket");
  if (!fd) return {};
  if (address.is_ip()) {
    const int on = 1;
    setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // accepted ones inherit it
  }
  return use(fd.get()) ? std::move(fd) : base::Descriptor();
}

epoll_event interest(std::int64_t tag, bool output) {
  return {.events = output ? EPOLLIN | EPOLLOUT : EPOLLIN,
          .data = {.u64 = static_cast<std::uint64_t>(tag)}};
}

}  // namespace

base::Descriptor listen_at(const Address& address, std::string_view secret) {
  return open_socket(address, secret, [&](int fd) {
    return bind(fd, address.get(), address.size()) == 0 && listen(fd, SOMAXCONN) == 0;
  });
}

base::Descriptor start_connecting(const Address& address, std::string_view secret) {
  return open_socket(address, secret, [&](int fd) {
    return connect(fd, address.get(), address.size()) == 0 || errno == EINPROGRESS;
  });
}

bool may_be_member(int socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return Address::near_end(socket).is_ip() ||
         (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid());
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
