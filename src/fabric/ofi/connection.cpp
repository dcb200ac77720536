#include "fabric/ofi/connection.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <system_error>
#include <utility>

#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

constexpr std::size_t kSizeBytes = sizeof(Message::size);
constexpr long kFlags = MSG_DONTWAIT | MSG_NOSIGNAL;

// The C library's `send` and `recv` are cancellation points, which costs each two locked
// instructions. ThreadSanitizer needs them, though, to see that a message orders its two ends.
#if defined(__SANITIZE_THREAD__)
constexpr bool kUsesLibrary = true;
#elif defined(__has_feature)
constexpr bool kUsesLibrary = __has_feature(thread_sanitizer);
#else
constexpr bool kUsesLibrary = false;
#endif

ssize_t send_now(const base::Socket& to, std::span<const std::byte> bytes) {
  if (kUsesLibrary) return send(to.get(), bytes.data(), bytes.size(), kFlags);
  return syscall(SYS_sendto, to.get(), bytes.data(), bytes.size(), kFlags, nullptr, 0);
}

ssize_t receive_now(const base::Socket& from, std::span<std::byte> bytes) {
  if (kUsesLibrary) return recv(from.get(), bytes.data(), bytes.size(), kFlags);
  return syscall(SYS_recvfrom, from.get(), bytes.data(), bytes.size(), kFlags, nullptr, nullptr);
}

}  // namespace

void Connection::connect(const base::Address& address, const Token& token) {
  token_ = token;
  socket_ = base::start_connecting(address);
  if (!attached()) return fail(errno);
  await_writable(true);
}

void Connection::accept(base::Socket socket) {
  socket_ = std::move(socket);
  connected_ = true;
  set_watched(true);
  on_writable();
}

void Connection::set_watched(bool watched) try {
  if (!attached() || watched == watched_ || (!watched && awaits_writable_)) return;
  watched ? poller_.watch(socket_.get(), peer_) : poller_.forget(socket_.get());
  watched_ = watched;
} catch (const ResourceError& error) {
  close(error.what());
}

void Connection::detach() {
  if (watched_) poller_.forget(socket_.get());
  connected_ = watched_ = awaits_writable_ = false;
  socket_ = {};
}

void Connection::close(std::string cause) {
  if (broken()) return;
  cause_ = std::move(cause);
  backlog_.clear();
  detach();
}

/// An `error` of 0 is the end of the stream.
void Connection::fail(int error) {
  const bool may_pass = error == EHOSTUNREACH || error == ENETUNREACH || error == ETIMEDOUT;
  if (!connected_ && may_pass) return detach();
  const bool hung_up = error == 0 || error == EPIPE || error == ECONNRESET;
  close("its data connection broke: " +
        (hung_up ? "closed by the other end" : std::generic_category().message(error)));
}

Message& Connection::take_buffer() try {
  if (spare_.empty()) return *new (messages_.emplace_back(sizeof(Message)).data()) Message;
  Message& message = *spare_.back();
  spare_.pop_back();
  return message;
} catch (const ResourceError& error) {
  close(error.what());  // or a request might be left half written
  throw;
}

void Connection::send(Message& message) {
  if (broken() || (connected_ && backlog_.empty() && write(message))) {
    return spare_.push_back(&message);
  }
  backlog_.push_back(&message);
  if (connected_) await_writable(true);
}

void Connection::on_writable() {
  if (!attached()) return;
  if (!connected_) {  // a new socket has room for the token, or tells why it could not connect
    if (send_now(socket_, std::as_bytes(std::span(&token_, 1))) < 0) return fail(errno);
    connected_ = true;
  }
  for (; !backlog_.empty() && write(*backlog_.front()); backlog_.pop_front()) {
    spare_.push_back(backlog_.front());
  }
  await_writable(!backlog_.empty());
}

void Connection::await_writable(bool wanted) {
  if (std::exchange(awaits_writable_, wanted) == wanted) return;
  set_watched(true);
  poller_.watch_output(socket_.get(), peer_, wanted);
}

/// Returns false if some of the message is left for later.
bool Connection::write(const Message& message) {
  const auto rest =
      std::as_bytes(std::span(&message, 1)).first(kSizeBytes + message.size).subspan(written_);
  const ssize_t size = send_now(socket_, rest);
  if (size < 0 && errno == EAGAIN) return false;
  if (size < 0) {  // `read` closes the connection, once it has taken what came before the error
    if (write_error_ == 0) write_error_ = errno;
    shutdown(socket_.get(), SHUT_RDWR);
  } else if (size < std::ssize(rest)) {
    written_ += static_cast<std::size_t>(size);
    return false;
  }
  written_ = 0;
  return true;
}

bool Connection::read() {
  if (!connected_) return false;
  if (taken_ == filled_) taken_ = filled_ = 0;
  const std::size_t end = filled_ < kReadAhead ? kReadAhead : next_message_end();
  const ssize_t size = receive_now(socket_, {inbox_.data() + filled_, end - filled_});
  if (size > 0) {
    filled_ += static_cast<std::size_t>(size);
  } else if (size == 0 || errno != EAGAIN) {
    fail(size == 0 ? write_error_ : errno);
  }
  return size > 0;
}

/// Where the next message ends in the inbox, or else its size. 0 if the size is too large.
std::size_t Connection::next_message_end() const {
  std::uint64_t size = 0;
  if (filled_ - taken_ >= kSizeBytes) std::memcpy(&size, inbox_.data() + taken_, kSizeBytes);
  return size <= kMessageBytes ? taken_ + kSizeBytes + size : 0;
}

std::optional<std::span<const std::byte>> Connection::next_message() {
  const std::size_t end = next_message_end();
  if (end == 0) close("it sent a message that is too long");
  if (!connected_ || end > filled_) return std::nullopt;
  const std::size_t start = std::exchange(taken_, end) + kSizeBytes;
  return std::span(inbox_.data() + start, end - start);
}

}  // namespace farside::fabric::ofi
