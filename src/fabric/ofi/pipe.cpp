#include "fabric/ofi/pipe.hpp"

#include <rdma/fi_errno.h>

namespace farside::fabric::ofi {

void Pipe::attach(Handle<fid_ep> endpoint) {
  constexpr int kReceives = 4;
  endpoint_ = std::move(endpoint);
  for (int i = 0; i < kReceives; ++i) recycle(allocate(true));
}

void Pipe::on_connected() {
  connected_ = true;
  send_backlog();
}

void Pipe::close(std::string cause) {
  if (broken()) return;
  cause_ = std::move(cause);
  connected_ = false;
  backlog_.clear();
  endpoint_.reset();
}

void Pipe::close_on_error(ssize_t result) {
  if (result >= 0) return;
  const int error = static_cast<int>(-result);
  close(std::string("its data connection broke: ") +
        (error == FI_ECANCELED ? "closed by the other end" : library().strerror(error)));
}

Message& Pipe::allocate(bool incoming) {
  // Left uninitialised, so that small messages touch one page of it.
  Message& message = *messages_.emplace_back(std::make_unique_for_overwrite<Message>());
  message.peer = peer_;
  message.incoming = incoming;
  return message;
}

Message& Pipe::blank() {
  if (spare_.empty()) return allocate(false);
  Message& message = *spare_.back();
  spare_.pop_back();
  return message;
}

void Pipe::send(Message& message) {
  if (broken()) return recycle(message);
  if (has_backlog() || !try_send(message)) backlog_.push_back(&message);
}

void Pipe::send_backlog() {
  while (has_backlog() && try_send(*backlog_.front()) && !broken()) backlog_.pop_front();
}

bool Pipe::try_send(Message& message) {
  if (!connected_) return false;
  const bool copied = message.size <= inject_limit_;  // and then there is no completion
  const void* bytes = message.bytes.data();
  const ssize_t result = copied
                             ? fi_inject(endpoint_.get(), bytes, message.size, 0)
                             : fi_send(endpoint_.get(), bytes, message.size, nullptr, 0, &message);
  if (result == -FI_EAGAIN) return false;
  if (copied) recycle(message);
  close_on_error(result);
  return true;
}

void Pipe::recycle(Message& message) {
  if (!message.incoming) {
    spare_.push_back(&message);
  } else if (attached()) {
    close_on_error(
        fi_recv(endpoint_.get(), message.bytes.data(), kMessageBytes, nullptr, 0, &message));
  }
}

}  // namespace farside::fabric::ofi
