#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/sockets.hpp"
#include "fabric/ofi/protocol.hpp"
#include "farside/types.hpp"

namespace farside::fabric::ofi {

/// A buffer for one message. What travels is the size and that many bytes.
struct Message {
  std::uint64_t size;
  std::array<std::byte, kMessageBytes> bytes;
};

/// Carries messages to and from one peer over a TCP socket, in order, and owns their buffers. It
/// never waits: what is sent before the connection is up, or finds no room, joins a backlog. Not
/// thread-safe.
class Connection {
 public:
  /// `poller` names `peer` when there is cause to call `read` or `on_writable`.
  Connection(Rank peer, base::Poller& poller) : peer_(peer), poller_(poller) {}

  /// Starts to connect, and will present `token`. While the address is unreachable, the connection
  /// becomes detached again, so that another attempt can be made.
  void connect(const base::Address& address, const Token& token);
  /// Takes the socket of a caller that has presented its token.
  void accept(base::Socket socket);
  [[nodiscard]] bool attached() const { return static_cast<bool>(socket_); }
  [[nodiscard]] bool connected() const { return connected_; }

  /// Closes it for good. The first cause is kept.
  void close(std::string cause);
  [[nodiscard]] bool broken() const { return !cause_.empty(); }
  [[nodiscard]] const std::string& cause() const { return cause_; }

  /// A buffer to fill and `send`.
  Message& take_buffer();
  void send(Message& message);

  /// Takes the socket off the poller, or puts it back. It is always there while it awaits room.
  void set_watched(bool watched);
  [[nodiscard]] bool awaits_writable() const { return awaits_writable_; }
  void on_writable();

  /// Reads from the socket once. If that returns true, call `next_message` until it has no more.
  bool read();
  /// The oldest whole message that has been read. It stays valid until the next `read`.
  std::optional<std::span<const std::byte>> next_message();

 private:
  /// A read ends here unless it only completes a message, so that no message ever has to be moved.
  static constexpr std::size_t kReadAhead = 3 * sizeof(Message);

  void detach();
  void fail(int error);
  void await_writable(bool wanted);
  bool write(const Message& message);
  [[nodiscard]] std::size_t next_message_end() const;

  Rank peer_;
  base::Poller& poller_;
  base::Socket socket_;
  bool connected_ = false;
  bool watched_ = false;
  bool awaits_writable_ = false;
  int write_error_ = 0;
  std::string cause_;

  base::Mapping inbox_{kReadAhead + sizeof(Message)};
  std::size_t taken_ = 0;   ///< Bytes of the inbox that `next_message` has returned.
  std::size_t filled_ = 0;  ///< Bytes of the inbox that have been read.

  std::vector<base::Mapping> messages_;
  std::vector<Message*> spare_;
  std::deque<Message*> backlog_;
  std::size_t written_ = 0;  ///< Bytes of the oldest unsent message that the socket has taken.
  Token token_;
};

}  // namespace farside::fabric::ofi
