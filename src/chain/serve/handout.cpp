#include "chain/serve/handout.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <csignal>
#include <cstring>

namespace farside::chain {
namespace {

constexpr timeval kPatience = {.tv_sec = 5, .tv_usec = 0};
constexpr int kRetryMilliseconds = 10;  // after a failed accept, as when descriptors run out

File new_socket() { return {::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"}; }

/// Calls `bind` or `connect` with the address of `name`. Each user has names of its own.
template <class Use>
int at_address(Use use, const File& socket, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string path = fmt::format("farside-memory/{}/{}", ::geteuid(), name);
  const std::size_t size = 1 + path.copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  return use(socket.number(), reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size));
}

/// An abstract socket has no permissions, so each side asks who the other is.
bool is_same_user(int connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return ::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

/// A message of one byte, with room for one open file.
class Envelope {
 public:
  Envelope() {
    message_.msg_iov = &text_;
    message_.msg_iovlen = 1;
    message_.msg_control = room_.data();
    message_.msg_controllen = room_.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  void send(int connection, int file) {
    cmsghdr* enclosure = CMSG_FIRSTHDR(&message_);
    enclosure->cmsg_level = SOL_SOCKET;
    enclosure->cmsg_type = SCM_RIGHTS;
    enclosure->cmsg_len = CMSG_LEN(sizeof(file));
    std::memcpy(CMSG_DATA(enclosure), &file, sizeof(file));
    ::sendmsg(connection, &message_, MSG_NOSIGNAL | MSG_DONTWAIT);  // the asker may have left
  }

  /// Negative if no file came.
  int receive(int connection) {
    if (TEMP_FAILURE_RETRY(::recvmsg(connection, &message_, MSG_CMSG_CLOEXEC)) != 1) return -1;
    const cmsghdr* enclosure = CMSG_FIRSTHDR(&message_);
    if (enclosure == nullptr || enclosure->cmsg_type != SCM_RIGHTS) return -1;
    int file = -1;
    std::memcpy(&file, CMSG_DATA(enclosure), sizeof(file));
    return file;
  }

 private:
  char byte_ = 0;
  iovec text_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> room_{};
  msghdr message_{};
};

[[noreturn]] void refuse_attach(std::string_view name, std::string_view cause) {
  throw ResourceError(fmt::format("cannot attach to the shared memory \"{}\": {}", name, cause));
}

}  // namespace

Handout::Handout(std::string_view name, const File& file) : listener_(new_socket()) {
  const int bound = at_address(::bind, listener_, name);
  if (bound < 0 && errno == EADDRINUSE) {
    throw ResourceError(fmt::format(
        "the shared memory \"{}\" exists already; attach to it, or choose another name", name));
  }
  succeeded(bound, "name a socket");
  succeeded(::listen(listener_.number(), SOMAXCONN), "listen on a socket");
  try {
    thread_ = std::thread(&Handout::serve, this, file.number());
  } catch (const std::system_error& error) {
    throw ResourceError(fmt::format("cannot start a thread for shared memory: {}", error.what()));
  }
}

Handout::~Handout() {
  ::shutdown(listener_.number(), SHUT_RDWR);
  thread_.join();
}

void Handout::serve(int file) const {
  sigset_t signals;
  ::sigfillset(&signals);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // they are the application's
  for (;;) {
    const int connection = ::accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC);
    if (connection >= 0) {
      if (is_same_user(connection)) Envelope().send(connection, file);
      ::close(connection);
      continue;
    }
    pollfd listener{.fd = listener_.number(), .events = 0, .revents = 0};
    if (::poll(&listener, 1, kRetryMilliseconds) > 0) return;  // it was shut down
  }
}

File Handout::fetch(std::string_view name) {
  const File connection = new_socket();
  for (const int timeout : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    succeeded(::setsockopt(connection.number(), SOL_SOCKET, timeout, &kPatience, sizeof(kPatience)),
              "set a timeout");
  }
  const auto connected =
      static_cast<int>(TEMP_FAILURE_RETRY(at_address(::connect, connection, name)));
  if (connected < 0 && errno == ECONNREFUSED)
    refuse_attach(name, "no process of this user has created it");
  succeeded(connected, "reach the owner's socket");
  if (!is_same_user(connection.number())) refuse_attach(name, "another user holds its name");
  const int file = Envelope().receive(connection.number());
  if (file < 0) refuse_attach(name, "its owner has ended or does not answer");
  return {file, "receive a file"};
}

}  // namespace farside::chain
