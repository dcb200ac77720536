#include "membership/link.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "farside/error.hpp"

namespace farside::membership {

void Link::queue(std::string_view message) {
  const std::uint32_t size = htonl(static_cast<std::uint32_t>(message.size()));
  outbox_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
}

bool Link::send(std::string_view message) {
  queue(message);
  return flush();
}

bool Link::flush() {
  while (!outbox_.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(
        ::send(fd(), outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    if (sent < 0 && errno == EAGAIN) return false;
    outbox_.erase(0, sent < 0 ? outbox_.size() : static_cast<std::size_t>(sent));
  }
  return true;
}

/// The kernel reports a reset once, and an ordinary end from then on.
Link::Input Link::receive() {
  inbox_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 16 << 10> buffer;
  const ssize_t got = TEMP_FAILURE_RETRY(recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT));
  if (got < 0 && errno == EAGAIN) return Input::kNothing;
  is_reset_ = is_reset_ || got < 0;
  if (got <= 0) return is_reset_ ? Input::kReset : Input::kClosed;
  inbox_.append(buffer.data(), static_cast<std::size_t>(got));
  return Input::kBytes;
}

std::optional<std::string_view> Link::next(std::size_t limit) {
  std::uint32_t size = 0;
  const std::string_view rest = std::string_view(inbox_).substr(consumed_);
  if (rest.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, rest.data(), sizeof size);
  size = ntohl(size);
  if (size > limit) throw Error("a control message is too long");
  if (rest.size() < sizeof size + size) return std::nullopt;
  consumed_ += sizeof size + size;
  return rest.substr(sizeof size, size);
}

void Link::abort() {
  const linger at_once = {.l_onoff = 1, .l_linger = 0};
  setsockopt(fd(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  *this = {};
}

}  // namespace farside::membership
