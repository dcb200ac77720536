#include "base/fork.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "farside/error.hpp"

namespace farside::base {
namespace {

/// How many forks lie between this process and the first that made a ForkDetector.
constinit unsigned forks = 0;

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
    close(fd);  // before the open, in case no descriptor is free
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null == fd) continue;
    dup3(null, fd, O_CLOEXEC);
    close(null);
  }
  registry().descriptors.clear();  // the child may reuse the numbers, and fork again
  registry().mutex.unlock();
}

}  // namespace

ForkDetector::ForkDetector() : forks_(forks) {
  [[maybe_unused]] static const int counted = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

bool ForkDetector::is_inherited() const { return forks_ != forks; }

void ForkDetector::check() const {
  if (is_inherited()) throw_inherited();
}

void throw_inherited() {
  throw UsageError(
      "this process is a child that fork made, and the node is its parent's; use a thread, or "
      "leave the calls of Farside to the parent");
}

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
  fcntl(fd_, F_SETFD, FD_CLOEXEC);  // posix_spawn runs no fork handlers
}

KeptFromChildren::~KeptFromChildren() {
  if (fd_ < 0) return;
  const auto lock = hold_off_forks();
  registry().descriptors.extract(fd_);
  if (!registry().descriptors.contains(fd_)) fcntl(fd_, F_SETFD, 0);
}

}  // namespace farside::base
