#include "fabric/ofi/connection.hpp"

#include <rdma/fi_errno.h>

#include <cstring>
#include <utility>

#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

constexpr std::size_t kFraming = 2 * sizeof(Word);

}  // namespace

void Connection::attach(Handle<fid_ep> endpoint) {
  endpoint_ = std::move(endpoint);
  for (Message*& message : receives_) {
    if (message == nullptr) message = &allocate(true);
    if (attached()) post_receive(*message);
  }
}

void Connection::on_connected() {
  connected_ = true;
  send_backlog();
}

void Connection::close(std::string cause) {
  if (broken()) return;
  cause_ = std::move(cause);
  connected_ = false;
  backlog_.clear();
  endpoint_.reset();
}

void Connection::close_on_error(ssize_t result) {
  if (result >= 0) return;
  const int error = static_cast<int>(-result);
  close(std::string("its data connection broke: ") +
        (error == FI_ECANCELED ? "closed by the other end" : library().strerror(error)));
}

Message& Connection::allocate(bool incoming) try {
  // Fresh pages are zeroed, and small messages touch only the first.
  Message& message = *new (messages_.emplace_back(sizeof(Message)).data()) Message;
  message.peer = peer_;
  message.incoming = incoming;
  return message;
} catch (const ResourceError& error) {
  close(error.what());  // or a request might be left half written
  throw;
}

Message& Connection::take_buffer() {
  if (spare_.empty()) return allocate(false);
  Message& message = *spare_.back();
  spare_.pop_back();
  return message;
}

void Connection::send(Message& message) {
  if (broken()) return spare_.push_back(&message);
  std::memset(&message.bytes[message.size], 0xff, sizeof(Word));
  if (has_backlog() || !try_send(message)) backlog_.push_back(&message);
}

void Connection::send_backlog() {
  while (has_backlog() && try_send(*backlog_.front()) && !broken()) backlog_.pop_front();
}

bool Connection::try_send(Message& message) {
  if (!connected_) return false;
  const std::size_t size = message.size + kFraming;
  const bool copied = size <= inject_limit_;  // an injected send has no completion
  const void* bytes = &message.size;
  const ssize_t result = copied ? fi_inject(endpoint_.get(), bytes, size, 0)
                                : fi_send(endpoint_.get(), bytes, size, nullptr, 0, &message);
  if (result == -FI_EAGAIN) return false;
  if (copied) spare_.push_back(&message);
  close_on_error(result);
  return true;
}

void Connection::on_completion(Message& message, int error) {
  if (error != 0 && !connected_) return;  // an event reports a failed attempt to connect
  message.completed = true;
  close_on_error(-error);
  if (!message.incoming) spare_.push_back(&message);
}

void Connection::post_receive(Message& message) {
  message.completed = false;
  close_on_error(
      fi_recv(endpoint_.get(), &message.size, kMessageBytes + kFraming, nullptr, 0, &message));
}

std::optional<std::span<const std::byte>> Connection::front() {
  if (!attached()) return std::nullopt;
  const Message& message = *receives_[oldest_receive_];
  if (!polls_buffers_ && !message.completed) return std::nullopt;
  if (message.size > kMessageBytes) {
    close("it sent a message that is too long");
    return std::nullopt;
  }
  if (message.bytes[message.size + sizeof(Word) - 1] == std::byte{0}) return std::nullopt;
  return std::span(message.bytes).first(message.size);
}

void Connection::pop() {
  if (!attached()) return;
  Message& message = *receives_[oldest_receive_];
  oldest_receive_ = (oldest_receive_ + 1) % receives_.size();
  std::memset(message.bytes.data(), 0, std::exchange(message.size, 0) + sizeof(Word));
  post_receive(message);
}

}  // namespace farside::fabric::ofi
