#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "fabric/ofi/provider.hpp"
#include "farside/types.hpp"

namespace farside::fabric::ofi {

/// A buffer for one message. Its address is libfabric's context for the send or receive.
struct Message {
  Rank peer;
  bool incoming;
  bool completed;

  // What travels: the size, that many bytes, and a word that ends in a byte other than 0.
  std::uint64_t size;
  std::array<std::byte, kMessageBytes + sizeof(Word)> bytes;
};

/// Carries messages to and from one peer, in order, and owns their buffers. What is sent before the
/// connection is up waits for it. Not thread-safe.
///
/// The provider spends two system calls on a completion, a quarter of a message's latency. So short
/// messages are sent without one. Where `Provider::polls_buffers`, an arrival is detected without
/// one too, when the message's last byte appears in a zeroed buffer.
class Connection {
 public:
  Connection(Rank peer, const Provider& provider)
      : peer_(peer),
        inject_limit_(provider.inject_limit()),
        polls_buffers_(provider.polls_buffers()) {}

  /// Takes a connection that is still being made.
  void attach(Handle<fid_ep> endpoint);
  /// Drops a failed attempt to connect, so that another can be made.
  void detach() { endpoint_.reset(); }
  [[nodiscard]] bool attached() const { return endpoint_ != nullptr; }
  [[nodiscard]] bool owns(fid_t endpoint) const {
    return attached() && &endpoint_->fid == endpoint;
  }
  void on_connected();
  [[nodiscard]] bool connected() const { return connected_; }

  /// Closes it for good. The first cause is kept.
  void close(std::string cause);
  [[nodiscard]] bool broken() const { return !cause_.empty(); }
  [[nodiscard]] const std::string& cause() const { return cause_; }

  /// A buffer to fill and `send`.
  Message& take_buffer();
  void send(Message& message);

  /// The oldest message that has come, if any. It stays until `pop`.
  std::optional<std::span<const std::byte>> front();
  void pop();

  void on_completion(Message& message, int error);

  /// Tries again to send the messages for which the provider had no room.
  void send_backlog();
  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }

 private:
  void close_on_error(ssize_t result);
  void post_receive(Message& message);
  Message& allocate(bool incoming);
  bool try_send(Message& message);

  Rank peer_;
  std::size_t inject_limit_;
  bool polls_buffers_;
  bool connected_ = false;
  std::string cause_;
  /// The buffers outlast the connection, since completions that name them may still be queued.
  std::vector<base::Mapping> messages_;
  std::vector<Message*> spare_;
  std::deque<Message*> backlog_;
  std::array<Message*, 4> receives_ = {};  ///< A ring, in the order of posting.
  std::size_t oldest_receive_ = 0;
  Handle<fid_ep> endpoint_;
};

}  // namespace farside::fabric::ofi
