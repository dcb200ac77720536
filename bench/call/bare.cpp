// A bare round trip of 32 bytes: one cache line each way, or one TCP segment, with both ends
// polling.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "peer.hpp"

namespace farside::cli::bench {
namespace {

struct alignas(128) Line {
  Word count;
  CallMessage message;
};

struct LineEnd {
  void send(const CallMessage& message) {
    theirs.message = message;
    std::atomic_ref(theirs.count).store(++sent, std::memory_order_release);
  }
  CallMessage receive() {
    for (++received; load_shared(mine.count) != received;) relax();
    return mine.message;
  }

  Line& mine;
  Line& theirs;
  Word sent = 0;
  Word received = 0;
};

struct SocketEnd {
  void send(const CallMessage& message) const {
    validate(::send(socket, &message, sizeof message, 0) == sizeof message, "cannot send");
  }
  [[nodiscard]] CallMessage receive() const {
    CallMessage message;
    ssize_t size = -1;
    do {
      size = recv(socket, &message, sizeof message, MSG_DONTWAIT);
    } while (size < 0 && errno == EAGAIN);
    validate(size == sizeof message, "cannot receive");
    return message;
  }

  int socket;
};

std::array<int, 2> connect_on_loopback() {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  validate(bind(listener, generic, size) == 0 && listen(listener, 1) == 0 &&
               getsockname(listener, generic, &size) == 0 && connect(client, generic, size) == 0,
           "cannot connect on loopback");
  const std::array ends = {client, accept(listener, nullptr, nullptr)};
  for (const int on = 1; const int end : ends) {
    validate(setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "cannot accept");
  }
  return ends;
}

int run(std::span<char*> arguments) {
  if (wants_tcp(arguments)) {
    const std::array<int, 2> sockets = connect_on_loopback();
    return run_calls(arguments, [&](int rank) { return SocketEnd{sockets[rank]}; });
  }
  auto& lines = make_shared_across_fork<std::array<Line, 2>>();
  return run_calls(arguments, [&](int rank) { return LineEnd{lines[rank], lines[1 - rank]}; });
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) { return farside::cli::bench::run({argv, argv + argc}); }
