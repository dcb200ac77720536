#include "base/sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <span>

namespace farside::base {
namespace {

template <class Use>
Socket open_socket(const Address& address, Use use) {
  Socket fd(
      [&] { return socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
  if (!fd && errno != EAFNOSUPPORT) throw_system_error("open a socket");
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

}  // namespace

Socket listen_at(const Address& address) {
  return open_socket(address, [&](int fd) {
    return bind(fd, address.get(), address.size()) == 0 && listen(fd, SOMAXCONN) == 0;
  });
}

Socket start_connecting(const Address& address) {
  return open_socket(address, [&](int fd) {
    return connect(fd, address.get(), address.size()) == 0 || errno == EINPROGRESS;
  });
}

Socket accept_from(const Socket& listener) {
  return Socket([&] { return accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC); });
}

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) throw_system_error("watch the other nodes");
}

void Poller::watch(int fd, std::int64_t tag) {
  epoll_event event = interest(tag, false);
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    throw_system_error("watch the other nodes");
  }
}

void Poller::watch_output(int fd, std::int64_t tag, bool wanted) {
  epoll_event event = interest(tag, wanted);
  epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
}

void Poller::forget(int fd) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr); }

std::vector<Poller::Event> Poller::wait_until(std::chrono::steady_clock::time_point deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  return wait_for(static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 60'000)));
}

std::vector<Poller::Event> Poller::wait_for(int milliseconds) {
  std::array<epoll_event, 64> found;
  const int count = epoll_wait(epoll_.get(), found.data(), found.size(), milliseconds);
  std::vector<Event> events;
  for (const epoll_event& event : std::span(found).first(static_cast<size_t>(std::max(count, 0)))) {
    events.push_back({static_cast<std::int64_t>(event.data.u64), (event.events & EPOLLOUT) != 0});
  }
  return events;
}

}  // namespace farside::base
