#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/system.hpp"

namespace farside::membership {

/// Whole messages over a stream socket. Never blocks. One thread may send while another receives.
class Link {
 public:
  static constexpr std::size_t kMaxMessageBytes = 1 << 20;

  Link() = default;
  explicit Link(base::Descriptor socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }

  /// Queues `message` and flushes.
  bool send(std::string_view message);

  /// Writes what the socket takes. True if nothing is left, or nobody is there to read it.
  bool flush();

  /// Reads what has arrived. False once the peer has closed.
  bool receive();

  /// The oldest message that has arrived whole. Throws Error if it is longer than `limit`.
  std::optional<std::string> next(std::size_t limit = kMaxMessageBytes);

 private:
  base::Descriptor socket_;
  std::string outbox_;
  std::string inbox_;
  std::size_t consumed_ = 0;
};

}  // namespace farside::membership
