#include "membership/link.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::membership {

bool Link::send(std::string_view message) {
  outbox_ += base::Writer().text(message).take();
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

bool Link::receive() {
  inbox_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 16 << 10> buffer;
  const ssize_t got = TEMP_FAILURE_RETRY(recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT));
  if (got <= 0) return got < 0 && errno == EAGAIN;
  inbox_.append(buffer.data(), static_cast<std::size_t>(got));
  return true;
}

std::optional<std::string> Link::next(std::size_t limit) {
  constexpr std::size_t kHeader = sizeof(std::uint64_t);
  const std::string_view rest = std::string_view(inbox_).substr(consumed_);
  if (rest.size() < kHeader) return std::nullopt;
  const std::uint64_t size = base::Reader(rest).number();
  if (size > limit) throw Error("a control message is too long");
  if (rest.size() < kHeader + size) return std::nullopt;
  consumed_ += kHeader + size;
  return std::string(rest.substr(kHeader, size));
}

}  // namespace farside::membership
