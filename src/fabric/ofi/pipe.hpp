#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "fabric/ofi/port.hpp"
#include "farside/types.hpp"

namespace farside::fabric::ofi {

/// The context of every send and receive.
struct Message {
  Rank peer;
  bool incoming;
  std::size_t size;
  alignas(Word) std::array<std::byte, kMessageBytes> bytes;
};

/// Carries messages to and from one peer, in order, and owns their buffers. What is sent before
/// the connection is up waits for it. Not thread-safe.
class Pipe {
 public:
  Pipe(Rank peer, std::size_t inject_limit) : peer_(peer), inject_limit_(inject_limit) {}

  /// Takes a connection that is still being made.
  void attach(Handle<fid_ep> endpoint);
  [[nodiscard]] bool attached() const { return endpoint_ != nullptr; }
  [[nodiscard]] bool is(fid_t endpoint) const { return attached() && &endpoint_->fid == endpoint; }
  void on_connected();
  [[nodiscard]] bool connected() const { return connected_; }

  /// For good. The first cause is kept.
  void close(std::string cause);
  [[nodiscard]] bool broken() const { return !cause_.empty(); }
  [[nodiscard]] const std::string& cause() const { return cause_; }

  /// A buffer to fill and `send`.
  Message& blank();
  void send(Message& message);

  /// Gives back a message whose completion has been dealt with.
  void recycle(Message& message);

  /// Offers the provider again what it had no room for.
  void send_backlog();
  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }

  void close_on_error(ssize_t result);

 private:
  Message& allocate(bool incoming);
  bool try_send(Message& message);

  Rank peer_;
  std::size_t inject_limit_;
  bool connected_ = false;
  std::string cause_;
  /// They outlast the connection, since completions that name them may still be queued.
  std::vector<std::unique_ptr<Message>> messages_;
  std::vector<Message*> spare_;
  std::deque<Message*> backlog_;
  Handle<fid_ep> endpoint_;
};

}  // namespace farside::fabric::ofi
