#include "fabric/ofi/listener.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

constexpr std::int64_t kListenerTag = 0;

base::Socket listen_within(const std::string& host, PortRange ports) {
  const std::vector<base::Address> found = base::Address::resolve(fmt::format("[{}]:1", host));
  if (found.empty()) throw ResourceError(fmt::format("cannot listen on {}: no such address", host));
  for (int port = ports.low; port <= ports.high; ++port) {
    if (base::Socket socket = base::listen_at(found.front().with_port(port))) return socket;
    if (errno != EADDRINUSE && errno != EACCES) break;
  }
  const int error = errno;
  if (ports.high == 0) base::throw_system_error("listen on " + host, error);
  base::throw_system_error(
      fmt::format("listen on {} from FI_TCP_PORT_LOW_RANGE to FI_TCP_PORT_HIGH_RANGE ({} to {})",
                  host, ports.low, ports.high),
      error);
}

}  // namespace

Listener::Listener(const std::string& host, PortRange ports) : socket_(listen_within(host, ports)) {
  poller_.watch(socket_.get(), kListenerTag);
}

std::vector<Listener::Caller> Listener::take_callers() {
  std::vector<Caller> whole;
  for (const base::Poller::Event& event : poller_.ready()) {
    if (event.tag == kListenerTag) accept();
    const auto found = callers_.find(event.tag == kListenerTag ? accepted_ : event.tag);
    if (found == callers_.end()) continue;
    Caller& caller = found->second;
    const auto rest = std::as_writable_bytes(std::span(&caller.token, 1)).subspan(caller.received);
    const ssize_t size = recv(caller.socket.get(), rest.data(), rest.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) continue;
    if (size > 0) caller.received += static_cast<std::size_t>(size);
    if (size > 0 && caller.received < sizeof(Token)) continue;
    poller_.forget(caller.socket.get());
    if (size > 0) whole.push_back(std::move(caller));
    callers_.erase(found);
  }
  return whole;
}

void Listener::accept() try {
  base::Socket socket = base::accept_from(socket_);
  if (socket) {
    poller_.watch(socket.get(), ++accepted_);
    callers_.emplace(accepted_, Caller{std::move(socket)});
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    base::throw_system_error("accept a connection");
  }
} catch (const ResourceError& error) {
  if (callers_.empty()) {
    obstacle_ = error.what();
    poller_.forget(socket_.get());  // or it would stay readable
  } else {                          // the caller that has been silent for longest makes room
    poller_.forget(callers_.begin()->second.socket.get());
    callers_.erase(callers_.begin());
  }
}

void Listener::resume() {
  if (obstacle_.empty()) return;
  poller_.watch(socket_.get(), kListenerTag);
  obstacle_.clear();
}

}  // namespace farside::fabric::ofi
