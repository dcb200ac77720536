#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "membership/sockets.hpp"

namespace farside::membership {

/// A control connection: whole messages, each behind its length, over a stream socket. Never
/// blocks.
class Link {
 public:
  /// The longest message is the NodeTable of a job of the largest size.
  static constexpr std::size_t kMaxMessageBytes = 8 << 20;

  enum class Input : std::uint8_t {
    kBytes,
    kNothing,
    kClosed,  ///< In good order, after all that was sent.
    kReset,
  };

  Link() = default;
  explicit Link(Socket socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }

  void queue(std::string_view message);
  /// Queues `message` and flushes.
  bool send(std::string_view message);

  /// Writes what the socket takes. True if nothing is left, or nobody is there to read it.
  bool flush();
  [[nodiscard]] bool is_flushed() const { return outbox_.empty(); }

  /// Reads some of what has arrived.
  Input receive();

  /// The oldest message that has arrived whole, valid until the next `receive`. Throws Error if it
  /// is longer than `limit`.
  std::optional<std::string_view> next(std::size_t limit = kMaxMessageBytes);

  /// Closes it so that the other end of a TCP connection finds it reset, and not closed.
  void abort();

 private:
  Socket socket_;
  std::string outbox_;
  std::string inbox_;
  std::size_t consumed_ = 0;
  bool is_reset_ = false;
};

}  // namespace farside::membership
