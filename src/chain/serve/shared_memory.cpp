// Shared memory is a sealed memfd, whose descriptor the owner passes out over a Unix socket.

#include "farside/chain/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "farside/error.hpp"

namespace farside::chain {
namespace {

/// The result of a system call. Throws ResourceError if it is negative.
int check_result(int result, std::string_view action) {
  if (result >= 0) return result;
  const std::string cause = std::generic_category().message(errno);
  throw ResourceError(fmt::format("cannot {} for shared memory: {}", action, cause));
}

/// Owns the descriptor of a file or a socket.
class Descriptor {
 public:
  Descriptor(int opened, std::string_view action) : number_(check_result(opened, action)) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

constexpr timeval kTimeout = {.tv_sec = 5, .tv_usec = 0};
constexpr int kRetryMilliseconds = 10;  // after a failed accept, as when descriptors run out

Descriptor new_socket() {
  return {::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"};
}

/// Calls `bind` or `connect` with the address of `name`. The address includes the user's id.
template <class Use>
int at_address(Use use, const Descriptor& socket, std::string_view name) {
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
class DescriptorMessage {
 public:
  DescriptorMessage() {
    message_.msg_iov = &text_;
    message_.msg_iovlen = 1;
    message_.msg_control = room_.data();
    message_.msg_controllen = room_.size();
  }
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;
  ~DescriptorMessage() = default;

  void send(int connection, int file) {
    cmsghdr* control = CMSG_FIRSTHDR(&message_);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof(file));
    std::memcpy(CMSG_DATA(control), &file, sizeof(file));
    ::sendmsg(connection, &message_, MSG_NOSIGNAL | MSG_DONTWAIT);  // the asker may have left
  }

  /// Negative if no file came.
  int receive(int connection) {
    if (TEMP_FAILURE_RETRY(::recvmsg(connection, &message_, MSG_CMSG_CLOEXEC)) != 1) return -1;
    const cmsghdr* control = CMSG_FIRSTHDR(&message_);
    if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return -1;
    int file = -1;
    std::memcpy(&file, CMSG_DATA(control), sizeof(file));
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

/// Passes a descriptor to each process of this user that asks for it by name. The name is that of a
/// Unix socket in the abstract namespace, so the kernel frees it when this process dies.
class DescriptorServer {
 public:
  /// `file` must outlive it. Throws ResourceError if the name is taken.
  DescriptorServer(std::string_view name, const Descriptor& file) : listener_(new_socket()) {
    const int bound = at_address(::bind, listener_, name);
    if (bound < 0 && errno == EADDRINUSE) {
      throw ResourceError(fmt::format(
          "the shared memory \"{}\" exists already; attach to it, or choose another name", name));
    }
    check_result(bound, "name a socket");
    check_result(::listen(listener_.number(), SOMAXCONN), "listen on a socket");
    try {
      thread_ = std::thread(&DescriptorServer::serve, this, file.number());
    } catch (const std::system_error& error) {
      throw ResourceError(fmt::format("cannot start a thread for shared memory: {}", error.what()));
    }
  }

  DescriptorServer(const DescriptorServer&) = delete;
  DescriptorServer& operator=(const DescriptorServer&) = delete;
  ~DescriptorServer() {
    ::shutdown(listener_.number(), SHUT_RDWR);
    thread_.join();
  }

  /// Throws ResourceError if no process of this user answers to `name` within 5 seconds.
  static Descriptor fetch(std::string_view name) {
    const Descriptor connection = new_socket();
    for (const int timeout : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      check_result(
          ::setsockopt(connection.number(), SOL_SOCKET, timeout, &kTimeout, sizeof(kTimeout)),
          "set a timeout");
    }
    const auto connected =
        static_cast<int>(TEMP_FAILURE_RETRY(at_address(::connect, connection, name)));
    if (connected < 0 && errno == ECONNREFUSED)
      refuse_attach(name, "no process of this user has created it");
    check_result(connected, "reach the owner's socket");
    if (!is_same_user(connection.number())) refuse_attach(name, "another user holds its name");
    const int file = DescriptorMessage().receive(connection.number());
    if (file < 0) refuse_attach(name, "its owner has ended or does not answer");
    return {file, "receive a file"};
  }

 private:
  void serve(int file) const {
    sigset_t signals;
    ::sigfillset(&signals);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // leave signals to the application's threads
    for (;;) {
      const int connection = ::accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC);
      if (connection >= 0) {
        if (is_same_user(connection)) DescriptorMessage().send(connection, file);
        ::close(connection);
        continue;
      }
      pollfd listener{.fd = listener_.number(), .events = 0, .revents = 0};
      if (::poll(&listener, 1, kRetryMilliseconds) > 0) return;  // it was shut down
    }
  }

  Descriptor listener_;
  std::thread thread_;
};

/// Each role is a lock on one byte of the file, which the kernel drops when its holder dies.
enum class Role : std::uint8_t { kOwner, kWriter };

struct flock lock_of(Role role) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(role);
  lock.l_len = 1;
  return lock;
}

/// Opens the file again, since a lock belongs to an open file description and all processes share
/// the one that they map.
std::optional<Descriptor> try_take(Role role, const Descriptor& file) {
  const std::string path = fmt::format("/proc/self/fd/{}", file.number());
  Descriptor opening(::open(path.c_str(), O_RDWR | O_CLOEXEC), "open " + path);
  struct flock lock = lock_of(role);
  const int locked = ::fcntl(opening.number(), F_OFD_SETLK, &lock);
  if (locked < 0 && errno == EAGAIN) return std::nullopt;
  check_result(locked, "take a lock");
  return opening;
}

void check_memory_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  const bool fits = !name.empty() && name.size() <= SharedMemory::kMaxNameBytes;
  if (fits && std::ranges::all_of(name, is_allowed)) return;
  throw UsageError(
      fmt::format("{:?} cannot name shared memory; use 1 to {} letters, digits, '.', '_' and '-'",
                  name.substr(0, 2 * SharedMemory::kMaxNameBytes), SharedMemory::kMaxNameBytes));
}

Descriptor new_file(const std::string& name, std::size_t size) {
  Descriptor file(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file");
  check_result(::fchmod(file.number(), S_IRUSR | S_IWUSR), "make a file private");
  check_result(::ftruncate(file.number(), static_cast<off_t>(size)), "size a file");
  // Without the seals, a process that attaches could truncate the file under its owner.
  check_result(::fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
               "seal a file");
  return file;
}

std::span<std::byte> map_whole(const Descriptor& file) {
  struct stat status {};
  check_result(::fstat(file.number(), &status), "measure a file");
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  check_result(start == MAP_FAILED ? -1 : 0, fmt::format("map {} bytes", size));
  return {static_cast<std::byte*>(start), size};
}

}  // namespace

struct SharedMemory::State {
  State(std::string_view known_as, Descriptor opened, bool is_owner)
      : name(known_as),
        file(std::move(opened)),
        ownership(is_owner ? try_take(Role::kOwner, file) : std::nullopt),
        server(is_owner ? std::make_unique<DescriptorServer>(name, file) : nullptr),
        bytes(map_whole(file)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { ::munmap(bytes.data(), bytes.size()); }

  std::string name;
  Descriptor file;
  std::optional<Descriptor> ownership;
  std::unique_ptr<DescriptorServer> server;
  std::span<std::byte> bytes;
};

SharedMemory::Claim::~Claim() {
  if (lock_ >= 0) ::close(lock_);
}

SharedMemory SharedMemory::create(std::string_view name, std::size_t size) {
  check_memory_name(name);
  if (size == 0 || size > kMaxBytes) {
    throw UsageError(fmt::format("the shared memory \"{}\" cannot have {} bytes; choose 1 to {}",
                                 name, size, kMaxBytes));
  }
  return SharedMemory(std::make_shared<State>(name, new_file(std::string(name), size), true));
}

SharedMemory SharedMemory::attach(std::string_view name) {
  check_memory_name(name);
  return SharedMemory(std::make_shared<State>(name, DescriptorServer::fetch(name), false));
}

const std::string& SharedMemory::name() const { return state_->name; }

std::span<std::byte> SharedMemory::bytes() const { return state_->bytes; }

bool SharedMemory::has_owner() const {
  struct flock lock = lock_of(Role::kOwner);
  check_result(::fcntl(state_->file.number(), F_OFD_GETLK, &lock), "test a lock");
  return lock.l_type != F_UNLCK;
}

std::optional<SharedMemory::Claim> SharedMemory::try_claim() const {
  std::optional<Descriptor> lock = try_take(Role::kWriter, state_->file);
  if (!lock) return std::nullopt;
  return Claim(lock->release());
}

SharedMemory::Claim SharedMemory::claim() const {
  if (std::optional<Claim> claim = try_claim()) return std::move(*claim);
  throw ResourceError(
      fmt::format("the shared memory \"{}\" has a writer already; end that one first", name()));
}

}  // namespace farside::chain
