#include "base/uninherited.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <set>

namespace farside::base {
namespace {

struct Registry {
  std::mutex mutex;
  std::multiset<int> descriptors;
};

/// Never destroyed, since a thread may fork or close while the process exits.
Registry& registry() {
  static auto* const the_one = new Registry;
  return *the_one;
}

void replace_in_child() {
  for (const int fd : registry().descriptors) {
    close(fd);  // first, in case the table is full
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null == fd) continue;
    dup3(null, fd, O_CLOEXEC);
    close(null);
  }
  registry().mutex.unlock();
}

}  // namespace

std::unique_lock<std::mutex> hold_off_forks() {
  std::mutex& mutex = registry().mutex;
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); }, replace_in_child);
  return std::unique_lock(mutex);
}

Uninherited::Uninherited(const std::function<int()>& open) {
  const auto lock = hold_off_forks();
  fd_ = open();
  if (fd_ >= 0) registry().descriptors.insert(fd_);
}

Uninherited::~Uninherited() {
  if (fd_ < 0) return;
  const int error = errno;
  const auto lock = hold_off_forks();
  registry().descriptors.erase(fd_);
  close(fd_);
  errno = error;
}

KeptFromChildren::KeptFromChildren(int fd) : fd_(fd) {
  if (fd_ < 0) return;
  const auto lock = hold_off_forks();
  registry().descriptors.insert(fd_);
  fcntl(fd_, F_SETFD, FD_CLOEXEC);  // posix_spawn runs no handlers
}

KeptFromChildren::~KeptFromChildren() {
  if (fd_ < 0) return;
  const auto lock = hold_off_forks();
  registry().descriptors.extract(fd_);
  if (!registry().descriptors.contains(fd_)) fcntl(fd_, F_SETFD, 0);
}

}  // namespace farside::base
